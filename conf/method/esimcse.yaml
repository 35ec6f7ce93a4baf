# @package _global_
# ESimCSE: repeat some sub-words of the second view, and keep earlier batches as negatives.
method:
  _target_: simcse_core.methods.esimcse.ESimCSE
  queue_size: 160 # How many embeddings of earlier batches are kept as negatives.
  momentum: 0.995 # The momentum of the slow encoder that embeds the queue.
views:
  second:
    repeat: 0.32
