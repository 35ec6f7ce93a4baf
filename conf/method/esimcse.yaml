# @package _global_
# ESimCSE: repeat some sub-words of the second view, and keep earlier batches as negatives.
method:
  _target_: simcse_core.methods.esimcse.ESimCSE
  queue_size: 160
  momentum: 0.995
views:
  second:
    repeat: 0.32
