# @package _global_
# Labelled pairs from data.triplets, with hard negatives if it has a third column, under the supervised recipe.
pairs:
  source: triplets
model:
  head: keep
train:
  epochs: 3
  batch_size: 512
  lr: 5e-5
