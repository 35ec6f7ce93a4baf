# simcse train study=dropout scale=laptop
title: Dropout rate
source: Table 3
axis: dropout.p
seeds: {laptop: [0, 1, 2, 3, 4]} # with three seeds, the main claim stays unsettled
arms:
  p0: {label: "p = 0", overrides: [dropout.p=0], paper: 71.1}
  p0.01: {label: "p = 0.01", overrides: [dropout.p=0.01], paper: 72.6}
  p0.05: {label: "p = 0.05", overrides: [dropout.p=0.05], paper: 81.1}
  p0.1: {label: "p = 0.1", overrides: [dropout.p=0.1], paper: 82.5}
  p0.15: {label: "p = 0.15", overrides: [dropout.p=0.15], paper: 81.4}
  p0.2: {label: "p = 0.2", overrides: [dropout.p=0.2], paper: 80.5}
  p0.3: {label: "p = 0.3", overrides: [dropout.p=0.3]}
  p0.5: {label: "p = 0.5", overrides: [dropout.p=0.5], paper: 71.0}
  fixed: {label: Fixed 0.1, overrides: [dropout.p=0.1, dropout.shared_mask=true], paper: 43.6}
claims:
  - {text: "0.1 beats no dropout", higher: p0.1, lower: p0}
  - {text: "0.1 is the best of the paper's rates", higher: p0.1, lower: [p0, p0.01, p0.05, p0.15, p0.2, p0.5]}
  - {text: The fixed mask is worst, higher: [p0, p0.01, p0.05, p0.1, p0.15, p0.2, p0.3, p0.5], lower: fixed}
  - {text: Dropout keeps alignment, metric: alignment, checkpoint: last, higher: [p0, fixed], lower: p0.1}
layout:
  blocks:
    - title: p
      columns: ["0", "0.01", "0.05", "0.1", "0.15", "0.2", "0.3", "0.5", Fixed]
      rows: {Score: [p0, p0.01, p0.05, p0.1, p0.15, p0.2, p0.3, p0.5, fixed]}
