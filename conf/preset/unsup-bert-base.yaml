# @package _global_
# The paper's unsupervised recipe for BERT-base.
model:
  name: google-bert/bert-base-uncased
train:
  batch_size: 64
  lr: 3e-5
