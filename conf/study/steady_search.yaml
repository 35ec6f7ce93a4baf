# simcse train study=steady_search scale=short
# Every trial behind recipe=steady: p = 0.1, one seed, STS-B dev alone. See docs/recipe.md.
# A trial is judged by its mean over the last quarter of its steps, and not by its best. 100 steps take 25 minutes on one core.
title: The search for a steady optimiser
trial: true
overrides: ["seeds=[0]", log_every=1, eval.every=25, train.max_steps=200, train.max_grad_norm=1e-4, train.eps=1e-10]
arms:
  half:
    label: "Constant 5e-5"
    overrides: [train.lr=5e-5]
  decay:
    label: "From 1e-4 down to 0"
    overrides: [train.lr=1e-4, train.decay_steps=200]
  short:
    label: "From 1.5e-4, in 100 steps"
    overrides: [train.lr=1.5e-4, train.max_steps=100, train.decay_steps=100]
  layers:
    label: "From 3e-4, in 100 steps; each lower layer x 0.8"
    overrides: [train.lr=3e-4, train.layer_decay=0.8, train.max_steps=100, train.decay_steps=100]
  head:
    label: "From 1.5e-4, in 100 steps; the head x 20"
    overrides: [train.lr=1.5e-4, train.head_lr_scale=20, train.max_steps=100, train.decay_steps=100]
  lower_layers:
    label: "From 6e-5, in 100 steps; each lower layer x 1.15"
    overrides: [train.lr=6e-5, train.layer_decay=1.15, train.max_steps=100, train.decay_steps=100]
  fixed_head:
    label: "From 1.5e-4, in 100 steps; the head x 0"
    overrides: [train.lr=1.5e-4, train.head_lr_scale=0, train.max_steps=100, train.decay_steps=100]
  warm:
    label: "Up to 1.5e-4 at step 20, in 100 steps; the head x 0"
    overrides: [train.lr=1.5e-4, train.warmup_steps=20, train.head_lr_scale=0, train.max_steps=100, train.decay_steps=100]
