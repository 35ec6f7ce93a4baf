# @package _global_
# The paper's unsupervised recipe for RoBERTa-large.
model:
  name: FacebookAI/roberta-large
train:
  batch_size: 512
  lr: 3e-5
