# @package _global_
# data.triplets together with the triplets in data.anli, under the supervised recipe.
defaults:
  - supervised
  - _self_
pairs:
  source: anli
