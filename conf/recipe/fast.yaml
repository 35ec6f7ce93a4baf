# @package _global_
# The best trial of study=recipe. On BERT-base it learns early, and then swings: see docs/recipe.md.
recipe: fast
train:
  lr: 1e-4
  max_grad_norm: 1e-4 # below every gradient that the search saw, so each is scaled to one length
  eps: 1e-10 # small beside a gradient of that length, spread over 100M weights
