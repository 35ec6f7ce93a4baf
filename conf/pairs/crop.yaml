# Keep one contiguous span, which leaves out `rate` of the words.
_target_: augment.words.Crop
rate: 0.1
rounding: nearest # or down, up, random
