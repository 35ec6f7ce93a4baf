# @package _global_
# Back-translated paraphrases from `data.paranmt`, with the settings of `pairs=supervised`.
defaults:
  - supervised
  - _self_
pairs:
  source: paranmt
loss:
  mask_false_negatives: false # You supply the file, but it is the paper's data.
