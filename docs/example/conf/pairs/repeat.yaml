_target_: repetition.repeat_words
rate: 0.32
