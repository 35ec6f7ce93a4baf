# @package _global_
# ConSERT: cut features off one view and shuffle the other, in place of dropout.
method:
  _target_: simcse_core.methods.consert.consert
  weight: 0.3 # of the loss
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
