# @package _global_
# Duplicate questions from Quora, under the supervised recipe.
defaults:
  - supervised
  - _self_
pairs:
  source: qqp
