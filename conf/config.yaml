# Every key, with its default: the paper's unsupervised recipe.
#
# The comment above a key is its description in `simcse COMMAND --help` and in docs/settings.md, and a line that starts
# with ## is a heading there. After editing one, run `make settings`.

## Choices
# Where several of these set one key, the last in this list decides.
defaults:
  - _self_
  # Where the positive pairs come from, and how their text is augmented.
  - pairs: dropout
  # What a training step does with the two views of a pair: SimCSE's loss, or that of a related method.
  - method: simcse
  # The size of the experiment: its model, data, number of steps and seeds.
  - scale: paper
  # The paper's batch size and learning rate for one of its models.
  - preset: null
  # The optimiser and its schedule.
  - recipe: paper
  # A table to regenerate: a list of arms, each trained at every seed. With `null`, the command is one run or a sweep.
  - study: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

## Seeds, arms and precision
# The seed of the data order, the head, the augmentation and dropout.
seed: 0
# The seeds at which each arm of a study is trained. A sweep or a single run uses these only if the command sets them.
# `auto` starts with three, and adds more to the arms of each comparison that is still open.
seeds: [0, 1, 2, 3, 4]
# The most seeds that `seeds=auto` gives an arm.
max_seeds: 20
# In a sweep, an Optuna search or a study's `tuning`, stop the worse half of the points after 1/8, 1/4 and 1/2 of the
# steps.
prune: false
# After a sweep or an Optuna search, train its winner and the baseline on this many fresh seeds, and test the difference.
confirm: null
# With `untrained`, every arm is also judged against the model that it started from.
baseline: null
# The names of the study's arms to run, such as `[p0,p0.1]`. `null` runs them all.
arms: null
# The floating-point format of training. `auto` is bf16 where the hardware has it.
precision: auto

## Model
model:
  # A model on the Hugging Face Hub, or a folder.
  name: google-bert/bert-base-uncased
  # The branch, tag or commit of a model on the Hub.
  revision: null
  # How token states become one embedding: `cls`, `mean`, `first_last` (the embedding layer and the last), `layer1_last`,
  # `avg_top2`, `last` (the last token, for decoders), `mask` (the template's mask token), or `own` (the modules of a
  # sentence-transformers model). `auto` is the model's own pooler, or else `cls`.
  pooler: auto
  # When a Linear + tanh layer follows the pooler: `train` (in training only), `keep` (in scoring too) or `none`. `auto`
  # gives `cls` a head, and keeps it if the training is supervised.
  head: auto
  # Text around each sentence, such as `query: {text}`. `null` is the model's own template, if it has one.
  template: null
  # The template for a query, and for the first text of a supervised pair. `null` is the model's own query prompt, or
  # else `model.template`.
  query_template: null
  # The template for a document, and for the other texts of a supervised pair. `null` is the model's own document
  # prompt, or else `model.template`.
  document_template: null
  # Run the Python code that comes with the model.
  trust_remote_code: false
  # Spend less on padding and on dropout masks. With `false`, the model runs just as transformers runs it.
  fast: true
  # The masked language model that proposes replacement words for `pairs=mlm`.
  masked_lm: google-bert/bert-base-uncased
  # With 2, anchors and positives each have an encoder of their own.
  encoders: 1
  # Which of two encoders is scored and saved: `anchor` or `positive`.
  scored_encoder: anchor
  lora:
    # Freeze the model and train LoRA updates of this rank, through peft. `null` trains all the weights.
    rank: null
    # LoRA's updates are scaled by alpha / rank. `null` is twice the rank.
    alpha: null
    # The layers that get a LoRA update, such as `[query,value]`. `null` is every linear layer.
    targets: null

## Pairs
pairs:
  # The data that the pairs are drawn from. The choice of `pairs=` sets it.
  source: corpus
  # Which views the augmenter changes: `one` (the second) or `both`.
  views: one

## Changes to the tokens of a view
views:
  first:
    # Replace this many consecutive characters of the anchor with one mask token.
    mask_span: 0
    # Double up to this share of the anchor's sub-words.
    repeat: 0.0
    # Permute the positions of the anchor's tokens.
    shuffle: false
    # Zero the embeddings of this share of the anchor's tokens.
    token_cutoff: 0.0
    # Zero this share of the dimensions of the anchor's token embeddings.
    feature_cutoff: 0.0
  second:
    # Replace this many consecutive characters of the positive with one mask token.
    mask_span: 0
    # Double up to this share of the positive's sub-words.
    repeat: 0.0
    # Permute the positions of the positive's tokens.
    shuffle: false
    # Zero the embeddings of this share of the positive's tokens.
    token_cutoff: 0.0
    # Zero this share of the dimensions of the positive's token embeddings.
    feature_cutoff: 0.0

## Dropout
dropout:
  # The rate of every dropout layer in the model, attention included.
  p: 0.1
  # Give both views the same dropout mask, as in the paper's "Fixed 0.1".
  shared_mask: false

## Loss
loss:
  # `contrastive` trains the model with the loss of `method`. `none` scores it without training.
  objective: contrastive
  # Similarities are divided by this before the softmax.
  temperature: 0.05
  # The similarity of two embeddings in the loss: `cosine`, or `dot` for the dot product.
  similarity: cosine
  # The weight of a row's own hard negative: the paper's alpha.
  hard_negative_weight: 1.0
  # Leave out of an anchor's negatives any repeat of its text, and any other positive of it. `auto` does so for your own
  # training data, and keeps the paper's loss for the paper's.
  mask_false_negatives: auto
  # The weight of an auxiliary masked-language-model loss. 0 leaves that loss out.
  mlm_weight: 0.0
  # The share of the tokens that are masked for the auxiliary loss.
  mlm_rate: 0.15

## Post-processing
post:
  # A transform to fit on the selected checkpoint's embeddings: `whitening`, `flow` or `none`.
  kind: none
  # The pooler whose embeddings are transformed. `null` is the one that was trained.
  pooler: null
  # The sentences that the transform is fitted on: those of `triplets` or of `corpus`.
  fit_on: triplets
  # The most sentences to fit the transform on. `null` takes them all.
  sentences: 20000
  # The number of steps for which a flow is trained.
  flow_steps: 3000

## Training
train:
  # The number of passes over the data, unless `train.max_steps` is set.
  epochs: 1
  # The step at which training stops. `null` is the end of the last epoch.
  max_steps: null
  # The step at which the learning rate has fallen linearly to zero. `null` is the last step.
  decay_steps: null
  # The number of steps over which the learning rate rises linearly from zero.
  warmup_steps: 0
  # The warm-up as a share of `train.decay_steps`. It applies only if `train.warmup_steps` is 0.
  warmup_share: 0.0
  # The number of rows in a step, over all processes.
  batch_size: 64
  # To save memory, embed at most this many sentences at once. The gradient stays exact. `null` is the whole batch.
  micro_batch_size: null
  # `sampled` estimates each gradient, without bias, from a quarter of the views. On a CPU, a large model's step is then
  # about 1.6 times as fast, but it is noisier than the paper's.
  backward: exact
  # In training, a text is cut to this many tokens. Scoring uses the model's own limit.
  max_length: 32
  # AdamW's peak learning rate.
  lr: 3e-5
  # The last layer learns at `train.lr`, and each layer below it, down to the embeddings, at this many times the rate
  # of the layer above.
  layer_decay: 1.0
  # The head's learning rate, as a multiple of `train.lr`.
  head_lr_scale: 1.0
  # AdamW's two betas.
  betas: [0.9, 0.999]
  # AdamW's epsilon.
  eps: 1e-8
  # AdamW's weight decay.
  weight_decay: 0.0
  # The gradient is clipped to this norm. `null` turns clipping off.
  max_grad_norm: 1.0

## Evaluation
eval:
  # The number of steps between evaluations on `data.dev`, which select the checkpoint.
  every: 250
  # The floating-point format of those evaluations. The selected and last checkpoints are always reported in fp32.
  precision: fp32
  # The tasks to score; training scores them once, on the selected checkpoint. `sts` is `sts12` to `sts16`, `stsb_test`
  # and `sickr`. `transfer` is `mr`, `cr`, `subj`, `mpqa`, `sst2`, `trec` and `mrpc`. The dev sets are `stsb_dev`,
  # `transfer_dev`, `mr_dev` and so on. Any other NAME is your own conf/task/NAME.yaml.
  tasks: null

## Data
data:
  # A folder with a local copy of the paper's data; by default the variable SIMCSE_DATA. `null` reads the Hub.
  dir: ${oc.env:SIMCSE_DATA,null}
  # The sentences for unsupervised training: a file, a folder, a glob, a Hub data set, `sample` or `wiki1m_head`. `null`
  # is corpus.txt in `data.dir`, or else the paper's Wikipedia corpus.
  corpus: null
  # The pairs or triplets for `pairs=supervised`: a file, a folder, a glob, a Hub data set or `sample`. `null` is
  # triplets.csv in `data.dir`, or else the paper's NLI triplets.
  triplets: null
  # A file of premise, hypothesis and label, for `pairs=nli`. `null` is SNLI in `data.dir`, or else SNLI and MNLI on the
  # Hub.
  nli: null
  # A file of question pairs, for `pairs=qqp`. `null` is the one in `data.dir`, or else on the Hub.
  qqp: null
  # A file of caption pairs, for `pairs=flickr30k`. `null` is the one in `data.dir`, or else on the Hub.
  flickr30k: null
  # A file of paraphrase pairs, which `pairs=paranmt` needs.
  paranmt: null
  # A file of triplets, which `pairs=anli` needs.
  anli: null
  # Train on a fixed random subset of this many rows. `null` takes them all.
  rows: null
  # The columns to read from `data.corpus` or `data.triplets`, by name or by number from 0. `null` finds the usual names.
  columns: null
  # Train only on the rows of your file that have these values, as in `{label:1}` or `{lang:[en,de]}`.
  where: null
  # The encoding of all your own files, those of tasks included, such as `cp1252` or `utf-16`.
  encoding: utf-8
  # The set that selects the checkpoint, and on which alignment and uniformity are measured: `stsb_dev`, `sample`, a
  # transfer dev set such as `mr_dev`, a task of your own, or a file of pairs that are graded or labelled 0 and 1.
  dev: stsb_dev
  # The lowest and highest grade in your `data.dev` or `data.test` file, as in `[0,5]`.
  dev_scale: null
  # Alignment is measured on the pairs of your `data.dev` file that are graded above this.
  dev_threshold: null
  # The columns to read from your `data.dev` or `data.test` file, by name or by number from 0.
  dev_columns: null
  # A test file in the same form as `data.dev`. It is scored like the tasks in `eval.tasks`.
  test: null

## Output and hardware
# No key from here on is part of a cell's identity.

# The folder for runs, studies and reports.
output_dir: outputs
# A JSON file to which `simcse eval` or `simcse bench` writes its results.
out: null
# Save the selected checkpoint as a model. With `null`, a single run saves it, and a study or a sweep does not.
save_model: null
# List the cells and estimate their time and disk space, without training them.
dry_run: false
# Write reports/ after a study or a sweep.
report: true
# Where to compute: `cpu`, `cuda`, `cuda:1`, `mps` and so on. `auto` takes a GPU if there is one.
device: auto
# The number of CPU threads for each cell or model. `null` uses all the cores, divided among any workers.
threads: null
# The number of cells to train at once. `auto` is as many as the cores and the memory allow. `null` is `auto` for a long
# study of a small model on a CPU, and otherwise 1.
workers: null
# The number of seconds between the checkpoints from which a stopped run resumes.
checkpoint_seconds: 240
# The number of steps between the rows of history.jsonl.
log_every: 10
wandb:
  # How runs reach Weights & Biases: `online`, `offline` or `disabled`. `auto` is online if you are logged in, and
  # otherwise offline.
  mode: auto
  # The W&B project; by default the variable WANDB_PROJECT, or else `simcse`.
  project: ${oc.env:WANDB_PROJECT,simcse}
  # The W&B user or team. `null` is your account's default.
  entity: null

hydra:
  output_subdir: null
  job:
    chdir: false
