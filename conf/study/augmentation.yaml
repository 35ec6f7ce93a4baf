# simcse train study=augmentation scale=laptop
title: Data augmentations
source: Table 1
seeds: {laptop: [0, 1, 2, 3, 4]} # with three seeds, the main claim stays unsettled
arms:
  none: {label: None (SimCSE), overrides: [pairs=dropout], paper: 82.5}
  crop10: {label: Crop 10%, overrides: [pairs=crop, pairs.rate=0.1], paper: 77.8}
  crop20: {label: Crop 20%, overrides: [pairs=crop, pairs.rate=0.2], paper: 71.4}
  crop30: {label: Crop 30%, overrides: [pairs=crop, pairs.rate=0.3], paper: 63.6}
  delete10: {label: Delete 10%, overrides: [pairs=delete, pairs.rate=0.1], paper: 75.9}
  delete20: {label: Delete 20%, overrides: [pairs=delete, pairs.rate=0.2], paper: 72.2}
  delete30: {label: Delete 30%, overrides: [pairs=delete, pairs.rate=0.3], paper: 68.2}
  delete_one: {label: Delete one word, overrides: [pairs=delete_one], paper: 75.9}
  delete_one_p0: {label: "Delete one, p = 0", overrides: [pairs=delete_one, dropout.p=0], paper: 74.2}
  synonym: {label: Synonym, overrides: [pairs=synonym], paper: 77.4}
  mlm15: {label: MLM 15%, overrides: [pairs=mlm, pairs.rate=0.15], paper: 62.2}
claims:
  - text: Dropout alone beats every augmentation
    higher: none
    lower: [crop10, crop20, crop30, delete10, delete20, delete30, delete_one, delete_one_p0, synonym, mlm15]
  - {text: More cropping is worse, order: [crop10, crop20, crop30]}
  - {text: More deletion is worse, order: [delete10, delete20, delete30]}
  - {text: Dropout helps even when a word is deleted, higher: delete_one, lower: delete_one_p0}
layout:
  title: Data augmentation
  blocks:
    - arms: [none]
    - {title: Crop, columns: [10%, 20%, 30%], rows: {"": [crop10, crop20, crop30]}}
    - {title: Word deletion, columns: [10%, 20%, 30%], rows: {"": [delete10, delete20, delete30]}}
    - arms: [delete_one, delete_one_p0, synonym, mlm15]
