# @package _global_
# SBERT's classifier, with its data and recipe: the same cells as `pairs=sbert`.
defaults:
  - override /pairs: sbert
method:
  _target_: simcse_core.methods.sbert.SBERT
