# @package _global_
# BERT-tiny on the real data: whole tables on a CPU.
scale: laptop
seeds: [0, 1, 2]
model:
  name: google/bert_uncased_L-2_H-128_A-2
train:
  max_steps: 300
  batch_size: 64
  lr: 1e-4
eval:
  every: 25
