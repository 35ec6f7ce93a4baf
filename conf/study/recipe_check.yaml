# simcse train study=recipe_check scale=short
# recipe=fast with no further tuning, on seeds and test sets that the search never saw. About 2 hours a seed on one core.
title: The fast recipe on fresh seeds
trial: true
source: Table 5
overrides: ["seeds=[1,2]", log_every=1, eval.every=25, train.max_steps=300]
tasks: [sts12, sts13, sts14, sts15, sts16, stsb_test, sickr]
arms:
  fast:
    label: Unsup. SimCSE, fast
    overrides: [recipe=fast]
    paper: {stsb_dev: 82.5, sts12: 68.40, sts13: 82.41, sts14: 74.38, sts15: 80.91, sts16: 78.56, stsb_test: 76.85, sickr: 72.23, avg: 76.25}
