# Replace one word with a WordNet synonym.
_target_: augment.synonym.Synonym
