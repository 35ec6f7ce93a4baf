# @package _global_
# SBERT's recipe (Reimers and Gurevych 2019), on the scale's model: a classifier over labelled NLI pairs.
defaults:
  - override /pairs: nli
pairs:
  label: all
model:
  pooler: mean
loss:
  objective: sbert
train:
  epochs: 1
  batch_size: 16
  max_length: 128
  lr: 2e-5
  warmup_share: 0.1
