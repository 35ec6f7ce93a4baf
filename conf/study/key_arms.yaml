# simcse train study=key_arms scale=short recipe=fast
# The arms that carry the paper's argument, few enough for BERT-base on a CPU. Seed 0 chose recipe=fast, so it is left out.
title: Dropout against no noise and against augmentation
trial: true
source: Tables 1 and 3
overrides: ["seeds=[1,2,3]", log_every=1, eval.every=25]
arms:
  p0.1: {label: "p = 0.1 (SimCSE)", paper: 82.5}
  p0: {label: "p = 0", overrides: [dropout.p=0], paper: 71.1}
  fixed: {label: Fixed 0.1, overrides: [dropout.shared_mask=true], paper: 43.6}
  delete_one: {label: Delete one word, overrides: [pairs=delete_one], paper: 75.9}
  crop30: {label: Crop 30%, overrides: [pairs=crop, pairs.rate=0.3], paper: 63.6}
claims:
  - {text: "0.1 beats no dropout", higher: p0.1, lower: p0}
  - {text: The fixed mask is worst, higher: [p0, p0.1], lower: fixed}
  - {text: Dropout keeps alignment, metric: alignment, checkpoint: last, higher: [p0, fixed], lower: p0.1}
  - {text: Dropout alone beats every augmentation, higher: p0.1, lower: [delete_one, crop30]}
