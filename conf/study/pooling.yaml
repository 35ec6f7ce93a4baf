# simcse train study=pooling scale=laptop
title: Pooling
source: Table 6
seeds: {laptop: [0, 1, 2, 3, 4]} # with three seeds, the main claim stays unsettled
arms:
  unsup_keep: {label: "Unsup., [CLS] with head", overrides: [pairs=dropout, model.pooler=cls, model.head=keep], paper: 81.7}
  unsup_train: {label: "Unsup., head in training", overrides: [pairs=dropout, model.pooler=cls, model.head=train], paper: 82.5}
  unsup_none: {label: "Unsup., no head", overrides: [pairs=dropout, model.pooler=cls, model.head=none], paper: 80.9}
  unsup_first_last: {label: "Unsup., first-last", overrides: [pairs=dropout, model.pooler=first_last], paper: 81.2}
  sup_keep: {label: "Sup., [CLS] with head", overrides: [pairs=supervised, model.pooler=cls, model.head=keep], paper: 86.2}
  sup_train: {label: "Sup., head in training", overrides: [pairs=supervised, model.pooler=cls, model.head=train], paper: 85.8}
  sup_none: {label: "Sup., no head", overrides: [pairs=supervised, model.pooler=cls, model.head=none], paper: 86.2}
  sup_first_last: {label: "Sup., first-last", overrides: [pairs=supervised, model.pooler=first_last], paper: 86.1}
claims:
  - {text: "Unsupervised, a head in training only is best", higher: unsup_train, lower: [unsup_keep, unsup_none, unsup_first_last]}
layout:
  best_in: column
  blocks:
    - title: Pooler
      columns: [Unsupervised, Supervised]
      rows:
        "[CLS] with head": [unsup_keep, sup_keep]
        "[CLS], head in training only": [unsup_train, sup_train]
        "[CLS], no head": [unsup_none, sup_none]
        First-last average: [unsup_first_last, sup_first_last]
