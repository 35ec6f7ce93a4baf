# MixCSE: mixtures of two embeddings are extra negatives.
_target_: simcse_core.methods.mixcse.mixcse
mix: 0.2 # The share of a sentence's own embedding in the mixture.
