# @package _global_
# Duplicate questions from Quora, with the settings of `pairs=supervised`.
defaults:
  - supervised
  - _self_
pairs:
  source: qqp
