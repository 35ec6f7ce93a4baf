title: A symmetric loss
tuning:
  search:
    train.lr: [3e-5, 1e-4, 3e-4]
arms:
  simcse: {label: SimCSE}
  mine: {label: Both ways, overrides: [method=both_ways]}
claims:
  - {text: The symmetric loss beats SimCSE, higher: mine, lower: simcse}
