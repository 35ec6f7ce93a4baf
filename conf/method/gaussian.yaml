# @package _global_
# GS-InfoNCE: vectors of Gaussian noise are further negatives.
method:
  _target_: simcse_core.methods.gaussian.gaussian
  count: 192
dropout:
  p: 0.2
