# @package _global_
# The paper's supervised recipe for BERT-large.
defaults:
  - override /pairs: supervised
model:
  name: google-bert/bert-large-uncased
train:
  batch_size: 512
  lr: 1e-5
