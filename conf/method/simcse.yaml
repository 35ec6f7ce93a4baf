# SimCSE's contrastive loss, with in-batch negatives.
_target_: simcse_core.Method
