# @package _global_
# Pairs or triplets from data.triplets, under the supervised recipe.
pairs:
  source: triplets
  hard_negatives: true # use the third column, if there is one
train:
  epochs: 3
  batch_size: 512
  lr: 5e-5
