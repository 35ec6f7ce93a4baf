# Replace `rate` of the words with a masked language model's guesses.
_target_: augment.mlm.MaskedReplace
rate: 0.15
rounding: nearest # or down, up, random
model: ${model.masked_lm}
top_k: 100
