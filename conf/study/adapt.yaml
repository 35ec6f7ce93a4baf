# simcse train study=adapt model.name=MODEL data.corpus=FILE data.dev=FILE data.test=FILE
# docs/adapting.md says what `adapts` chooses from the data and the model.
title: Adapting a model
adapts: true
overrides: [prune=true, "seeds=[0,1,2]", train.batch_size=64, train.warmup_share=0.1]
tuning:
  search:
    train.lr: [3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3] # a large or well-trained model wants a low rate, and a tiny one a high rate
arms:
  untrained: {label: Untrained, overrides: [loss.objective=none]}
  dropout: {label: Dropout (SimCSE), overrides: [pairs=dropout]}
  crop: {label: Crop 30%, overrides: [pairs=crop, pairs.rate=0.3]}
  delete: {label: Delete 30%, overrides: [pairs=delete, pairs.rate=0.3]}
  pairs: {label: Your pairs, overrides: [pairs=supervised, pairs.hard_negatives=false]}
  triplets: {label: Your pairs and hard negatives, overrides: [pairs=supervised]}
