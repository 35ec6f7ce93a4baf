# @package _global_
# Two captions of one image, under the supervised recipe.
defaults:
  - supervised
  - _self_
pairs:
  source: flickr30k
