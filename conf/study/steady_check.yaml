# simcse train study=steady_check scale=short
# recipe=steady with no further tuning, on seeds that no search has seen. About 45 minutes a seed on one core.
# The target, set beforehand: at the last step, a mean of 78 on STS-B dev and an sd under 1.
title: The steady recipe on fresh seeds
trial: true
source: Table 3
overrides: ["seeds=[4,5,6]", log_every=1, eval.every=50]
arms:
  steady: {label: "p = 0.1 (SimCSE), steady", overrides: [recipe=steady], paper: 82.5}
