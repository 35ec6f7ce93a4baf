# MixCSE: mixtures of two embeddings are further negatives.
_target_: simcse_core.methods.mixcse.mixcse
mix: 0.2 # the share of a sentence's own embedding
