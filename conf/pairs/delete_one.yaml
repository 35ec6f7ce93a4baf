# Drop exactly one word.
_target_: augment.words.DeleteOne
