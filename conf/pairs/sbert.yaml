# @package _global_
# SBERT's recipe (Reimers and Gurevych 2019): a classifier over every labelled NLI pair, in place of the contrastive loss.
# It also chooses `method=sbert`.
default_method: sbert # in Hydra's own terms, a choice of pairs cannot choose the method
pairs:
  source: nli
  label: all # SBERT's classifier needs every labelled pair, so leave this at `all`.
model:
  pooler: mean
train:
  batch_size: 16
  max_length: 128
  lr: 2e-5
  warmup_share: 0.1
