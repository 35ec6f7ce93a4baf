# simcse train study=replication scale=short train.max_steps=500 precision=bf16
# That is the start of the paper's run, on a CPU. On a GPU, `simcse train study=replication scale=paper` is all of it.
title: The paper's own recipe
source: Tables 1 and 3
paper_note: >-
  The paper's numbers are from one seed of its full recipe. It does not say how many views it augmented, so each number
  of its Table 1 stands beside both choices.
overrides: [eval.every=125] # as in the authors' scripts
seeds: {short: [0, 1, 2]}
arms:
  p0.1: {label: "p = 0.1 (SimCSE)", overrides: [dropout.p=0.1], paper: 82.5}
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
