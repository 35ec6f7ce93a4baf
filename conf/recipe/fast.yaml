# @package _global_
# A higher learning rate with tight clipping: the best trial of `study=recipe`. On BERT-base the score rises early,
# and then swings from one evaluation to the next.
recipe: fast
train:
  lr: 1e-4
  max_grad_norm: 1e-4 # below every gradient that the search saw, so every gradient is scaled to the same norm
  eps: 1e-10 # small beside a gradient of that norm, spread over 100M weights
cautions: # printed under every table that has an arm with this recipe
  - text: recipe=fast was tuned on BERT-base with dropout pairs at p = 0.1, which favours that arm.
    only_in_comparisons: true
  - text: "With recipe=fast, BERT-base can gain or lose 10 points in 25 steps: Last is noisy, and selection flatters."
  - text: "Under recipe=fast, scoring every {steps} steps can miss the best checkpoints: set eval.every=25."
    eval_every_above: 50
