# @package _global_
# ConSERT: zero some features of one view and shuffle the tokens of the other, in place of dropout.
method:
  _target_: simcse_core.methods.consert.consert
  weight: 0.3 # The loss is multiplied by this.
views:
  first:
    feature_cutoff: 0.2
  second:
    shuffle: true
dropout:
  p: 0.0
model:
  pooler: mean
loss:
  temperature: 0.1
