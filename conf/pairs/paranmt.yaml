# @package _global_
# Back-translated paraphrases from `data.paranmt`, with the settings of `pairs=supervised`.
defaults:
  - supervised
  - _self_
pairs:
  source: paranmt
