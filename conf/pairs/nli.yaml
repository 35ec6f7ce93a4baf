# @package _global_
# Labelled NLI pairs from `data.nli`, with the settings of `pairs=supervised`.
defaults:
  - supervised
  - _self_
pairs:
  source: nli
  label: entailment # The positives: `entailment`, `neutral`, `contradiction` or `all`. `triplets` adds a contradiction as a hard negative, and `triplets_neutral` a neutral hypothesis too.
