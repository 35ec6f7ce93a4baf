# @package _global_
# The paper's unsupervised recipe for RoBERTa-base.
model:
  name: FacebookAI/roberta-base
train:
  batch_size: 512
  lr: 1e-5
