# simcse train study=trajectory scale=short
title: Alignment and uniformity during training
source: Figure 2
overrides: [eval.every=10]
arms:
  simcse: {label: SimCSE}
  p0: {label: No dropout, overrides: [dropout.p=0]}
  fixed: {label: Fixed 0.1, overrides: [dropout.shared_mask=true]}
  delete_one: {label: Delete one word, overrides: [pairs=delete_one]}
claims:
  - {text: Dropout keeps alignment, metric: alignment, checkpoint: last, higher: [p0, fixed], lower: simcse}
  - {text: Deleting a word aligns better, metric: alignment, checkpoint: last, higher: simcse, lower: delete_one}
  - {text: Deleting a word gains less uniformity, metric: uniformity, checkpoint: last, higher: delete_one, lower: simcse}
