# simcse train study=transfer scale=laptop
# "BERT" is the scale's model. The paper took its rows for untrained BERT and for SBERT from Reimers and Gurevych 2019,
# whose table has 69.45 for the mean's MRPC. The numbers here are as the paper prints them.
title: The seven transfer tasks
source: Table E.1
tasks: [transfer]
seeds: {laptop: [0, 1, 2, 3, 4]} # with three seeds, the main claim stays unsettled
arms:
  bert_mean:
    label: "BERT mean"
    overrides: [loss.objective=none, model.pooler=mean]
    paper: {mr: 78.66, cr: 86.25, subj: 94.37, mpqa: 88.66, sst2: 84.40, trec: 92.80, mrpc: 69.54, transfer_avg: 84.94}
  bert_cls:
    label: "BERT [CLS]"
    overrides: [loss.objective=none, model.pooler=cls]
    paper: {mr: 78.68, cr: 84.85, subj: 94.21, mpqa: 88.23, sst2: 84.13, trec: 91.40, mrpc: 71.13, transfer_avg: 84.66}
  unsup_bert:
    label: "Unsup. SimCSE BERT"
    overrides: [pairs=dropout]
    paper: {mr: 81.18, cr: 86.46, subj: 94.45, mpqa: 88.88, sst2: 85.50, trec: 89.80, mrpc: 74.43, transfer_avg: 85.81}
  unsup_bert_mlm:
    label: "Unsup. SimCSE BERT + MLM"
    overrides: [pairs=dropout, loss.mlm_weight=0.1]
    paper: {mr: 82.92, cr: 87.23, subj: 95.71, mpqa: 88.73, sst2: 86.81, trec: 87.01, mrpc: 78.07, transfer_avg: 86.64}
  unsup_roberta:
    label: "Unsup. SimCSE RoBERTa"
    overrides: [preset=unsup-roberta-base]
    scales: [paper]
    paper: {mr: 81.04, cr: 87.74, subj: 93.28, mpqa: 86.94, sst2: 86.60, trec: 84.60, mrpc: 73.68, transfer_avg: 84.84}
  unsup_roberta_mlm:
    label: "Unsup. SimCSE RoBERTa + MLM"
    overrides: [preset=unsup-roberta-base, loss.mlm_weight=0.1]
    scales: [paper]
    paper: {mr: 83.37, cr: 87.76, subj: 95.05, mpqa: 87.16, sst2: 89.02, trec: 90.80, mrpc: 75.13, transfer_avg: 86.90}
  sbert:
    label: "SBERT"
    overrides: [pairs=sbert]
    scales: [sample, laptop, paper] # scale=short would stop during SBERT's warm-up
    paper: {mr: 83.64, cr: 89.43, subj: 94.39, mpqa: 89.86, sst2: 88.96, trec: 89.60, mrpc: 76.00, transfer_avg: 87.41}
  sup_bert:
    label: "Sup. SimCSE BERT"
    overrides: [pairs=supervised]
    paper: {mr: 82.69, cr: 89.25, subj: 94.81, mpqa: 89.59, sst2: 87.31, trec: 88.40, mrpc: 73.51, transfer_avg: 86.51}
  sup_bert_mlm:
    label: "Sup. SimCSE BERT + MLM"
    overrides: [pairs=supervised, loss.mlm_weight=0.1]
    paper: {mr: 82.68, cr: 88.88, subj: 94.52, mpqa: 89.82, sst2: 88.41, trec: 87.60, mrpc: 76.12, transfer_avg: 86.86}
  sroberta:
    label: "SRoBERTa"
    overrides: [model.name=FacebookAI/roberta-base, pairs=sbert]
    scales: [paper]
    paper: {mr: 84.91, cr: 90.83, subj: 92.56, mpqa: 88.75, sst2: 90.50, trec: 88.60, mrpc: 78.14, transfer_avg: 87.76}
  sup_roberta:
    label: "Sup. SimCSE RoBERTa"
    overrides: [preset=sup-roberta-base]
    scales: [paper]
    paper: {mr: 84.92, cr: 92.00, subj: 94.11, mpqa: 89.82, sst2: 91.27, trec: 88.80, mrpc: 75.65, transfer_avg: 88.08}
  sup_roberta_mlm:
    label: "Sup. SimCSE RoBERTa + MLM"
    overrides: [preset=sup-roberta-base, loss.mlm_weight=0.1]
    scales: [paper]
    paper: {mr: 85.08, cr: 91.76, subj: 94.02, mpqa: 89.72, sst2: 92.31, trec: 91.20, mrpc: 76.52, transfer_avg: 88.66}
claims:
  - {text: The MLM loss helps unsupervised SimCSE to transfer, metric: transfer_avg, higher: unsup_bert_mlm, lower: unsup_bert}
  - {text: The MLM loss helps supervised SimCSE to transfer, metric: transfer_avg, higher: sup_bert_mlm, lower: sup_bert}
layout:
  title: Model
  best_in: block
  blocks:
    - {title: Unsupervised, arms: [bert_mean, bert_cls, unsup_bert, unsup_bert_mlm]}
    - arms: [unsup_roberta, unsup_roberta_mlm]
    - {title: Supervised, arms: [sbert, sup_bert, sup_bert_mlm]}
    - arms: [sroberta, sup_roberta, sup_roberta_mlm]
