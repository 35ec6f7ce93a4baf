# @package _global_
# The paper's supervised recipe for RoBERTa-large.
defaults:
  - override /pairs: supervised
model:
  name: FacebookAI/roberta-large
train:
  batch_size: 512
  lr: 1e-5
