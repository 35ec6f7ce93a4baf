# @package _global_
# Pairs or triplets from `data.triplets`, with the paper's supervised recipe.
pairs:
  source: triplets
  hard_negatives: true # Use the third column as hard negatives, if there is one.
train:
  epochs: 3
  batch_size: 512
  lr: 5e-5
