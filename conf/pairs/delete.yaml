# Drop words at random.
_target_: augment.words.Delete
rate: 0.1 # The share of the words that are dropped.
rounding: nearest # How that share becomes a whole number of words: `nearest`, `down`, `up` or `random`.
