# Drop `rate` of the words at random.
_target_: augment.words.Delete
rate: 0.1
rounding: nearest # or down, up, random
