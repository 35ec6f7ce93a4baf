# @package _global_
# Mirror-BERT: mask five characters of the second view, on top of dropout.
method:
  _target_: simcse_core.methods.mirror.mirror
views:
  second:
    mask_span: 5
model:
  pooler: mean
loss:
  temperature: 0.04
