# @package _global_
# The triplets of both `data.triplets` and `data.anli`, with the settings of `pairs=supervised`.
defaults:
  - supervised
  - _self_
pairs:
  source: anli
loss:
  mask_false_negatives: false # You supply the file, but it is the paper's data.
