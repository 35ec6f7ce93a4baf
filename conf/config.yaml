# The paper's unsupervised recipe. Where a key is set more than once, the last of these decides: this file, pairs,
# method, scale, preset, recipe, a study's arm, the command line.
defaults:
  - _self_
  - pairs: dropout
  - method: simcse
  - scale: paper
  - preset: null
  - recipe: paper
  - study: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
seeds: [0, 1, 2, 3, 4] # of a study
arms: null # some of a study's arms, by name
precision: auto # auto (bf16 where the hardware has it), fp32, bf16, fp16. It is for training.

model:
  name: google-bert/bert-base-uncased # on the Hub, or a folder
  revision: null
  # cls, mean, first_last, layer1_last, avg_top2, last (for decoders), mask (a template's), or own (the modules of a
  # sentence-transformers model); auto is the model's own, else cls
  pooler: auto
  head: auto # Linear + tanh: train (in training only), keep, none; auto gives cls one, kept if supervised
  template: null # text around each sentence, such as "query: {text}"; null is the model's own, if it has one
  query_template: null # for a query, and for the first text of a supervised pair; null is the model's own prompt, else template
  document_template: null # likewise for a document, and for the other texts of such a pair
  trust_remote_code: false # run the Python code that comes with a model
  fast: true # the padding-free pass, for BERT and RoBERTa
  masked_lm: google-bert/bert-base-uncased # for pairs=mlm
  encoders: 1 # with 2, anchors and positives each have their own
  scored_encoder: anchor # which of two is scored and saved: anchor or positive
  lora:
    rank: null # to train only updates of this rank, through peft
    alpha: null # their scale is alpha / rank; null is twice the rank
    targets: null # names of layers, such as [query, value]; null is every linear layer

pairs:
  source: corpus # set by the choice of pairs
  views: one # which views are augmented: one (the second) or both

views: # changes to the tokens of the anchor (first) and of the positive (second), under any pairs and method
  first:
    mask_span: 0 # this many characters become one mask token
    repeat: 0.0 # double up to this share of the sub-words
    shuffle: false # permute the positions
    token_cutoff: 0.0 # zero this share of the tokens' embeddings
    feature_cutoff: 0.0 # zero this share of their dimensions
  second: {mask_span: 0, repeat: 0.0, shuffle: false, token_cutoff: 0.0, feature_cutoff: 0.0}

dropout:
  p: 0.1 # every dropout of the model, attention included
  shared_mask: false # both views get the same mask

loss:
  objective: contrastive # none scores a model without training it; sbert is method=sbert
  temperature: 0.05
  similarity: cosine # or dot
  hard_negative_weight: 1.0 # alpha
  mlm_weight: 0.0 # of an auxiliary masked-language-model loss
  mlm_rate: 0.15

post: # fitted on the selected checkpoint's embeddings
  kind: none # whitening or flow
  pooler: null # to put it on another pooler than the one that was trained
  fit_on: triplets # or corpus
  sentences: 20000 # at most; null is all
  flow_steps: 3000

train:
  epochs: 1
  max_steps: null # where the run stops; null is the end of the epochs
  decay_steps: null # where the learning rate reaches zero; null is max_steps
  warmup_steps: 0
  warmup_share: 0.0 # of decay_steps, if warmup_steps is 0
  batch_size: 64 # over all processes
  micro_batch_size: null # the most sentences in memory at once; the gradient stays exact
  max_length: 32 # tokens, in training
  lr: 3e-5
  layer_decay: 1.0 # the last layer has lr, and each one below it this many times the rate above, down to the embeddings
  head_lr_scale: 1.0 # the head's rate, as a multiple of lr
  betas: [0.9, 0.999]
  eps: 1e-8
  weight_decay: 0.0
  max_grad_norm: 1.0 # null: no clipping

eval:
  every: 250
  precision: fp32 # or bf16, for the evaluations along the way; the selected and last checkpoints are reported in fp32
  # The group sts or its sts12 ... sts16, stsb_test, sickr; the group transfer or its mr, cr, subj, mpqa, sst2, trec,
  # mrpc; stsb_dev, transfer_dev, mr_dev ...; or your conf/task/NAME.yaml. Scored once, on the selected checkpoint.
  tasks: null

data:
  dir: ${oc.env:SIMCSE_DATA,null} # a local copy of the data; null is the Hub
  corpus: null # a file, folder or glob, a Hub data set, `sample` or `wiki1m_head`; null is corpus.txt in data.dir, or the paper's
  triplets: null # the same, for pairs=supervised
  nli: null # for pairs=nli: premise, hypothesis, label; null is SNLI in data.dir, or SNLI and MNLI on the Hub
  qqp: null # a file in place of the one in data.dir or on the Hub
  flickr30k: null
  paranmt: null # these two have no default
  anli: null
  rows: null # train on a fixed random subset of this size
  columns: null # the columns of the corpus or triplets, by unusual names, or by numbers from 0
  where: null # train only on such rows of your file, as in {label:1} or {lang:[en,de]}
  encoding: utf-8 # of every file of yours that these keys or a task name, such as cp1252 or utf-16
  dev: stsb_dev # selects the checkpoint: stsb_dev, `sample`, a file of scored or 0/1 pairs, mr_dev ..., or your task's name
  dev_scale: null # [lowest, highest] score of your own file
  dev_threshold: null # alignment uses its pairs scored above this
  dev_columns: null
  test: null # a file in the form of data.dev, scored like eval.tasks

# Nothing below is part of a cell's identity.
output_dir: outputs
out: null # for `simcse eval`: a JSON file to write
save_model: null # null: a single run saves its model, a study or sweep does not
dry_run: false
report: true # write reports/ after a study or a sweep
device: auto # cpu, cuda, cuda:1, mps
threads: null # for each cell; null divides the cores among the workers
workers: null # cells at once; auto is as many as the cores and memory allow; null is auto for a small model's long study on a CPU
checkpoint_seconds: 240
log_every: 10
wandb:
  mode: auto # online when logged in, else offline; or online, offline, disabled
  project: ${oc.env:WANDB_PROJECT,simcse}
  entity: null

hydra:
  output_subdir: null
  job:
    chdir: false
