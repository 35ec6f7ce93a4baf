# @package _global_
# The paper's supervised recipe for RoBERTa-base.
defaults:
  - override /pairs: supervised
model:
  name: FacebookAI/roberta-base
train:
  batch_size: 512
  lr: 5e-5
