# @package _global_
# Labelled NLI pairs from data.nli, under the supervised recipe.
defaults:
  - supervised
  - _self_
pairs:
  source: nli
  label: entailment # neutral, contradiction, all; or triplets, triplets_neutral for hard negatives
