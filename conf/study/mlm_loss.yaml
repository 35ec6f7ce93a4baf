# simcse train study=mlm_loss scale=laptop
title: Auxiliary MLM loss
source: Table D.2
overrides: [pairs=supervised]
axis: loss.mlm_weight
arms:
  w0: {label: "Weight 0", overrides: [loss.mlm_weight=0], paper: 86.2}
  w0.01: {label: "Weight 0.01", overrides: [loss.mlm_weight=0.01], paper: 85.7}
  w0.1: {label: "Weight 0.1", overrides: [loss.mlm_weight=0.1], paper: 85.7}
  w1: {label: "Weight 1", overrides: [loss.mlm_weight=1], paper: 85.1}
claims:
  - {text: The MLM loss lowers the STS score, higher: w0, lower: [w0.01, w0.1, w1]}
