# simcse train study=recipe scale=short
# Every trial behind recipe=fast: p = 0.1, one seed, STS-B dev alone. See docs/recipe.md.
# Where the clip is 1e-4, epsilon is 1e-10, so that it stays small beside the clipped gradient.
title: The search for a faster optimiser
trial: true
overrides: ["seeds=[0]", log_every=1, eval.every=25]
arms:
  paper:
    label: "Clip 1, lr 3e-5 (the paper's)"
    overrides: [eval.every=10] # the same cell as in study=trajectory
  clip:
    label: "Clip 0.003, lr 3e-5"
    overrides: [train.max_grad_norm=0.003]
  lr_alone:
    label: "Clip 1, lr 1e-4"
    overrides: [train.max_steps=50, train.lr=1e-4]
  forget:
    label: "Clip 1, lr 1e-4, beta2 0.9"
    overrides: [train.max_steps=50, train.lr=1e-4, "train.betas=[0.9,0.9]"]
  lr1e-4:
    label: "Clip 0.003, lr 1e-4"
    overrides: [train.max_steps=50, train.lr=1e-4, train.max_grad_norm=0.003]
  lr3e-4:
    label: "Clip 0.003, lr 3e-4"
    overrides: [train.max_steps=50, train.lr=3e-4, train.max_grad_norm=0.003]
  tight:
    label: "Clip 1e-4, lr 1e-4 (fast)"
    overrides: [train.max_steps=150, train.lr=1e-4, train.max_grad_norm=1e-4, train.eps=1e-10]
  decay:
    label: "Clip 1e-4, lr 3e-4, warm-up and decay"
    overrides:
      [train.max_steps=150, train.lr=3e-4, train.max_grad_norm=1e-4, train.eps=1e-10, train.warmup_steps=10, train.decay_steps=150]
