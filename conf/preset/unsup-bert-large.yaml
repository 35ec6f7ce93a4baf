# @package _global_
# The paper's unsupervised recipe for BERT-large.
model:
  name: google-bert/bert-large-uncased
train:
  batch_size: 64
  lr: 1e-5
