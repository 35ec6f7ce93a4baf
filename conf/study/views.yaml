# simcse train study=views scale=laptop
# The paper does not say whether it augmented one view of a sentence or both. These claims are ours.
title: One augmented view, or both
paper_note: >-
  The paper's numbers are those of its Table 1, from one seed of its full recipe. It does not say how many views it
  augmented. They stand beside both views here, and beside one in study=augmentation.
seeds: {laptop: [0, 1, 2, 3, 4]} # the same as in study=augmentation, which shares three of these arms
arms:
  none: {label: None (SimCSE), overrides: [pairs=dropout], paper: 82.5}
  crop_second: {label: "Crop 30%, one view", overrides: [pairs=crop, pairs.rate=0.3]}
  crop_both: {label: "Crop 30%, both views", overrides: [pairs=crop, pairs.rate=0.3, pairs.views=both], paper: 63.6}
  delete_second: {label: "Delete 30%, one view", overrides: [pairs=delete, pairs.rate=0.3]}
  delete_both: {label: "Delete 30%, both views", overrides: [pairs=delete, pairs.rate=0.3, pairs.views=both], paper: 68.2}
claims:
  - {text: Dropout alone beats augmenting both views, higher: none, lower: [crop_both, delete_both]}
  - {text: Cropping both views is worse than cropping one, higher: crop_second, lower: crop_both}
  - {text: Deleting from both views is worse than from one, higher: delete_second, lower: delete_both}
