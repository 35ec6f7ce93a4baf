# @package _global_
# GS-InfoNCE: vectors of Gaussian noise are extra negatives.
method:
  _target_: simcse_core.methods.gaussian.gaussian
  count: 192 # The number of noise vectors in a step.
dropout:
  p: 0.2
