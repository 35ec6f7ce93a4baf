# @package _global_
# Two captions of one image, with the settings of `pairs=supervised`.
defaults:
  - supervised
  - _self_
pairs:
  source: flickr30k
