# Replace words with a masked language model's guesses.
_target_: augment.mlm.MaskedReplace
rate: 0.15 # The share of the words that are replaced.
rounding: nearest # How that share becomes a whole number of words: `nearest`, `down`, `up` or `random`.
model: ${model.masked_lm} # The masked language model.
top_k: 100 # A replacement is drawn from this many of the model's likeliest words.
