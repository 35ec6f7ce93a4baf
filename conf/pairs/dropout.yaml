# SimCSE: a sentence and itself. Dropout alone tells the two views apart.
_target_: null
