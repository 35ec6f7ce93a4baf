# @package _global_
# Back-translated paraphrases from data.paranmt, under the supervised recipe.
defaults:
  - supervised
  - _self_
pairs:
  source: paranmt
