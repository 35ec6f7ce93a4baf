# simcse train study=mlm_loss scale=laptop
title: Auxiliary MLM loss
source: Table D.2
overrides: [pairs=supervised]
optional_tasks: [transfer_dev]
axis: loss.mlm_weight
arms:
  w0: {label: "Weight 0", overrides: [loss.mlm_weight=0], paper: {stsb_dev: 86.2, transfer_dev_avg: 85.8}}
  w0.01: {label: "Weight 0.01", overrides: [loss.mlm_weight=0.01], paper: {stsb_dev: 85.7, transfer_dev_avg: 86.1}}
  w0.1: {label: "Weight 0.1", overrides: [loss.mlm_weight=0.1], paper: {stsb_dev: 85.7, transfer_dev_avg: 86.2}}
  w1: {label: "Weight 1", overrides: [loss.mlm_weight=1], paper: {stsb_dev: 85.1, transfer_dev_avg: 85.8}}
claims:
  - {text: The MLM loss lowers the STS score, higher: w0, lower: [w0.01, w0.1, w1]}
  - {text: The MLM loss helps transfer, metric: transfer_dev_avg, higher: w0.1, lower: w0}
layout: {title: MLM loss, metrics: [dev, transfer_dev_avg]}
