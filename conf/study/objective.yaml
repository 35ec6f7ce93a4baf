# simcse train study=objective scale=laptop
title: Unsupervised objectives, with one encoder or two
source: Table 2
arms:
  next: {label: Next sentence, overrides: [pairs=next_sentence], paper: 67.1}
  next3: {label: Next 3 sentences, overrides: [pairs=next_sentence, pairs.window=3], paper: 67.4}
  delete_one: {label: Delete one word, overrides: [pairs=delete_one], paper: 75.9}
  simcse: {label: SimCSE, overrides: [pairs=dropout], paper: 82.5}
  next_two: {label: "Next sentence, two", overrides: [pairs=next_sentence, model.encoders=2], paper: 68.9}
  next3_two: {label: "Next 3 sentences, two", overrides: [pairs=next_sentence, pairs.window=3, model.encoders=2], paper: 68.8}
  delete_one_two: {label: "Delete one word, two", overrides: [pairs=delete_one, model.encoders=2], paper: 73.1}
  simcse_two: {label: "SimCSE, two", overrides: [pairs=dropout, model.encoders=2], paper: 80.7}
claims:
  - {text: SimCSE beats predicting the next sentence, higher: simcse, lower: [next, next3, next_two, next3_two]}
  - {text: One encoder beats two for SimCSE, higher: simcse, lower: simcse_two}
layout:
  blocks:
    - title: Training objective
      columns: [One encoder, Two encoders]
      rows:
        Next sentence: [next, next_two]
        Next 3 sentences: [next3, next3_two]
        Delete one word: [delete_one, delete_one_two]
        SimCSE: [simcse, simcse_two]
