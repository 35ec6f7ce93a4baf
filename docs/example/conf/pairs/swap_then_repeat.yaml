_target_: augment.Chain
steps:
  - {_target_: nlpaug.augmenter.word.RandomWordAug, action: swap, aug_p: 0.1}
  - {_target_: repetition.repeat_words, rate: 0.32}
