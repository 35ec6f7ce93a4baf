# simcse train study=successors scale=laptop method.teacher=RUN
# RankCSE's teacher should be an unsupervised SimCSE run on the same corpus: see docs/methods.md.
title: SimCSE's successors under equal tuning
tasks: [sts12, sts13, sts14, sts15, sts16, stsb_test, sickr]
overrides: ["seeds=[0,1,2,3,4]"]
tuning:
  seeds: [100]
  search:
    train.lr: [1e-5, 3e-5, 1e-4] # around SimCSE's own rate for BERT-base
  by_scale: # BERT-tiny's usual rate is 1e-4
    sample: {train.lr: [3e-5, 1e-4, 3e-4]}
    laptop: {train.lr: [3e-5, 1e-4, 3e-4]}
paper_note: >-
  Each "(paper)" row is that method's published figure: BERT-base, trained in full with its own batch size and rate.
  BERT-tiny is not the papers' model. ConSERT and Mirror-BERT trained on STS text, ArcCSE's figure includes a triplet
  loss that ours lacks, and RankCSE had two other teachers. Those of Mirror-BERT, MixCSE, ArcCSE and RankCSE are
  second-hand, and Mirror-BERT's is unverified.
arms:
  simcse:
    label: SimCSE
    overrides: [method=simcse]
    paper: {sts12: 68.40, sts13: 82.41, sts14: 74.38, sts15: 80.91, sts16: 78.56, stsb_test: 76.85, sickr: 72.23, avg: 76.25, stsb_dev: 82.5}
  esimcse:
    label: ESimCSE
    overrides: [method=esimcse]
    paper: {sts12: 73.40, sts13: 83.27, sts14: 77.25, sts15: 82.66, sts16: 78.81, stsb_test: 80.17, sickr: 72.30, avg: 78.27, stsb_dev: 84.85}
  consert:
    label: ConSERT
    overrides: [method=consert]
    paper: {sts12: 64.64, sts13: 78.49, sts14: 69.07, sts15: 79.72, sts16: 75.95, stsb_test: 73.97, sickr: 67.31, avg: 72.74}
  mirror:
    label: Mirror-BERT
    overrides: [method=mirror]
    paper: {sts12: 67.4, sts13: 79.6, sts14: 71.3, sts15: 81.4, sts16: 74.3, stsb_test: 76.4, sickr: 70.3, avg: 74.4}
  promptbert:
    label: PromptBERT
    overrides: [method=promptbert]
    paper: {sts12: 71.56, sts13: 84.58, sts14: 76.98, sts15: 84.47, sts16: 80.60, stsb_test: 81.60, sickr: 69.87, avg: 78.54}
  mixcse:
    label: MixCSE
    overrides: [method=mixcse]
    paper: {sts12: 71.71, sts13: 83.14, sts14: 75.49, sts15: 83.64, sts16: 79.00, stsb_test: 78.48, sickr: 72.19, avg: 77.66}
  arccse:
    label: ArcCSE
    overrides: [method=arccse]
    paper: {sts12: 72.08, sts13: 84.27, sts14: 76.25, sts15: 82.32, sts16: 79.54, stsb_test: 79.92, sickr: 72.39, avg: 78.11}
  gaussian:
    label: GS-InfoNCE
    overrides: [method=gaussian]
    paper: {avg: 77.63, stsb_dev: 82.2}
  rankcse:
    label: RankCSE
    overrides: [method=rankcse]
    paper: {sts12: 74.38, sts13: 85.97, sts14: 77.51, sts15: 84.46, sts16: 81.31, stsb_test: 81.46, sickr: 75.26, avg: 80.05}
claims: # ConSERT and Mirror-BERT get the same test, although their published figures are below SimCSE's
  - {text: ESimCSE beats SimCSE, higher: esimcse, lower: simcse}
  - {text: ConSERT beats SimCSE, higher: consert, lower: simcse}
  - {text: Mirror-BERT beats SimCSE, higher: mirror, lower: simcse}
  - {text: PromptBERT beats SimCSE, higher: promptbert, lower: simcse}
  - {text: MixCSE beats SimCSE, higher: mixcse, lower: simcse}
  - {text: ArcCSE beats SimCSE, higher: arccse, lower: simcse}
  - {text: GS-InfoNCE beats SimCSE, higher: gaussian, lower: simcse}
  - {text: RankCSE beats SimCSE, higher: rankcse, lower: simcse}
