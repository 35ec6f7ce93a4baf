# Keep one contiguous span of the words.
_target_: augment.words.Crop
rate: 0.1 # The share of the words that are left out.
rounding: nearest # How that share becomes a whole number of words: `nearest`, `down`, `up` or `random`.
