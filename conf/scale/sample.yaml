# @package _global_
# BERT-tiny on the model-labelled sample in the package: a demonstration, with no data download.
scale: sample
seeds: [0, 1, 2]
model:
  name: google/bert_uncased_L-2_H-128_A-2
  masked_lm: google/bert_uncased_L-2_H-128_A-2
train:
  max_steps: 60
  batch_size: 64
  lr: 1e-4
post:
  flow_steps: 200
eval:
  every: 20
data:
  corpus: sample
  triplets: sample
  nli: sample
  qqp: sample
  flickr30k: sample
  dev: sample
