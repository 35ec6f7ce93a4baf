# @package _global_
# The paper's supervised recipe for BERT-base.
defaults:
  - override /pairs: supervised
model:
  name: google-bert/bert-base-uncased
train:
  batch_size: 512
  lr: 5e-5
