# simcse train study=replication scale=short train.max_steps=500 precision=bf16
# That is the start of the paper's run, on a CPU. On a GPU, `simcse train study=replication scale=paper` is all of it.
# The paper does not say how many views it augmented, so each number of its Table 1 stands beside both choices.
title: The paper's own recipe
source: Tables 1 and 3
overrides: [eval.every=125] # as in the authors' scripts
seeds: {short: [0, 1, 2]}
arms:
  p0.1:
    label: "p = 0.1 (SimCSE)"
    overrides: [dropout.p=0.1]
    paper: 82.5
    # From the logs in these GitHub repositories, at the commits 29e2a88 and fc70754. All read the paper's corpus.
    # The first ran the authors' code, and the others a port of it.
    independent:
      - by: ayan978/COMP8240-SimCSE, seed 42
        scores: {250: 64.18, 500: 69.28, 750: 78.09, 1000: 77.62, 1250: 78.70, 1500: 75.74, 1750: 76.22, 2000: 78.44}
      - by: byte-banditt/simcse-research, seed 101
        scores: {250: 69.86, 500: 72.89, 750: 74.44, 1000: 77.13, 1250: 80.46, 1500: 78.93, 1750: 79.02, 2000: 79.86}
      - by: byte-banditt/simcse-research, seed 202
        scores: {250: 61.36, 500: 67.41, 750: 72.72, 1000: 75.18, 1250: 79.35, 1500: 79.72, 1750: 81.24, 2000: 81.40}
      - by: byte-banditt/simcse-research, seed 303
        scores: {250: 68.60, 500: 72.79, 750: 76.22, 1000: 78.21, 1250: 77.74, 1500: 73.60, 1750: 76.55, 2000: 76.41}
  crop_both: {label: "Crop 30%, both views", overrides: [pairs=crop, pairs.rate=0.3, pairs.views=both], paper: 63.6}
  crop_second: {label: "Crop 30%, one view", overrides: [pairs=crop, pairs.rate=0.3], paper: 63.6}
  delete_both: {label: "Delete 30%, both views", overrides: [pairs=delete, pairs.rate=0.3, pairs.views=both], paper: 68.2}
  delete_second: {label: "Delete 30%, one view", overrides: [pairs=delete, pairs.rate=0.3], paper: 68.2}
  p0: {label: "p = 0", overrides: [dropout.p=0], paper: 71.1}
  fixed: {label: Fixed 0.1, overrides: [dropout.p=0.1, dropout.shared_mask=true], paper: 43.6}
claims:
  - {text: Dropout alone beats cropping 30%, higher: p0.1, lower: [crop_both, crop_second]}
  - {text: Dropout alone beats deleting 30%, higher: p0.1, lower: [delete_both, delete_second]}
  - {text: "0.1 beats no dropout", higher: p0.1, lower: p0}
  - {text: The fixed mask is worse than either, higher: [p0.1, p0], lower: fixed}
