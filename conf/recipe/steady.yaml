# @package _global_
# The optimiser of `recipe=fast`, for 200 steps that end at a learning rate of zero: the best trial of
# `study=steady_search`.
recipe: steady
train:
  max_steps: 200 # at any scale, since the rate was chosen for this length
  decay_steps: null # so the rate reaches zero at the last step, wherever that is
  lr: 1e-4
  max_grad_norm: 1e-4 # below every gradient that the search saw, so every gradient is scaled to the same norm
  eps: 1e-10 # small beside a gradient of that norm, spread over 100M weights
cautions: # printed under every table that has an arm with this recipe
  - text: recipe=steady was tuned on BERT-base with dropout pairs at p = 0.1, which favours that arm.
    only_in_comparisons: true
  - text: Under recipe=steady, six seeds of unsupervised BERT-base spanned nearly 10 points, so a few seeds may give too narrow an interval.
    only_in_comparisons: true
  - text: "recipe=steady is a short run at any scale, scored here only every {steps} steps: set scale=short eval.every=50."
    eval_every_above: 50
