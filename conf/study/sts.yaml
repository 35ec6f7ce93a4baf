# simcse train study=sts scale=laptop
# "BERT" is the scale's model. The paper's first-last uses the embedding layer. The authors' later code uses layer 1, and
# the numbers for that row are from their repository (princeton-nlp/SimCSE, issue 285).
title: The seven STS test sets
source: Table 5
tasks: [sts12, sts13, sts14, sts15, sts16, stsb_test, sickr]
arms:
  bert_cls:
    label: "BERT [CLS]"
    overrides: [loss.objective=none, model.pooler=cls]
  bert_mean:
    label: "BERT mean"
    overrides: [loss.objective=none, model.pooler=mean]
  bert_first_last:
    label: "BERT first-last"
    overrides: [loss.objective=none, model.pooler=first_last]
    paper: {sts12: 39.70, sts13: 59.38, sts14: 49.67, sts15: 66.03, sts16: 66.19, stsb_test: 53.87, sickr: 62.06, avg: 56.70}
  bert_layer1:
    label: "BERT layer 1 + last (authors' repository)"
    overrides: [loss.objective=none, model.pooler=layer1_last]
    paper: {sts12: 45.09, sts13: 64.30, sts14: 54.56, sts15: 70.52, sts16: 67.87, stsb_test: 59.05, sickr: 63.75, avg: 60.73}
  bert_flow:
    label: "BERT-flow"
    overrides: [loss.objective=none, model.pooler=first_last, post.kind=flow]
    paper: {sts12: 58.40, sts13: 67.10, sts14: 60.85, sts15: 75.16, sts16: 71.22, stsb_test: 68.66, sickr: 64.47, avg: 66.55}
  bert_whitening:
    label: "BERT-whitening"
    overrides: [loss.objective=none, model.pooler=first_last, post.kind=whitening]
    paper: {sts12: 57.83, sts13: 66.90, sts14: 60.90, sts15: 75.08, sts16: 71.31, stsb_test: 68.24, sickr: 63.73, avg: 66.28}
  unsup_bert:
    label: "Unsup. SimCSE BERT"
    overrides: [pairs=dropout]
    paper: {sts12: 68.40, sts13: 82.41, sts14: 74.38, sts15: 80.91, sts16: 78.56, stsb_test: 76.85, sickr: 72.23, avg: 76.25}
  roberta_cls:
    label: "RoBERTa [CLS]"
    overrides: [model.name=FacebookAI/roberta-base, loss.objective=none, model.pooler=cls]
    scales: [short, paper]
  roberta_mean:
    label: "RoBERTa mean"
    overrides: [model.name=FacebookAI/roberta-base, loss.objective=none, model.pooler=mean]
    scales: [short, paper]
  roberta_first_last:
    label: "RoBERTa first-last"
    overrides: [model.name=FacebookAI/roberta-base, loss.objective=none, model.pooler=first_last]
    scales: [short, paper]
    paper: {sts12: 40.88, sts13: 58.74, sts14: 49.07, sts15: 65.63, sts16: 61.48, stsb_test: 58.55, sickr: 61.63, avg: 56.57}
  roberta_layer1:
    label: "RoBERTa layer 1 + last"
    overrides: [model.name=FacebookAI/roberta-base, loss.objective=none, model.pooler=layer1_last]
    scales: [short, paper]
  roberta_whitening:
    label: "RoBERTa-whitening"
    overrides: [model.name=FacebookAI/roberta-base, loss.objective=none, model.pooler=first_last, post.kind=whitening]
    scales: [short, paper]
    paper: {sts12: 46.99, sts13: 63.24, sts14: 57.23, sts15: 71.36, sts16: 68.99, stsb_test: 61.36, sickr: 62.91, avg: 61.73}
  unsup_roberta:
    label: "Unsup. SimCSE RoBERTa"
    overrides: [preset=unsup-roberta-base]
    scales: [paper]
    paper: {sts12: 70.16, sts13: 81.77, sts14: 73.24, sts15: 81.36, sts16: 80.65, stsb_test: 80.22, sickr: 68.56, avg: 76.57}
  unsup_roberta_large:
    label: "Unsup. SimCSE RoBERTa-large"
    overrides: [preset=unsup-roberta-large]
    scales: [paper]
    paper: {sts12: 72.86, sts13: 83.99, sts14: 75.62, sts15: 84.77, sts16: 81.80, stsb_test: 81.98, sickr: 71.26, avg: 78.90}
  sbert:
    label: "SBERT"
    overrides: [pairs=sbert]
    scales: [sample, laptop, paper] # scale=short would stop during SBERT's warm-up
    paper: {sts12: 70.97, sts13: 76.53, sts14: 73.19, sts15: 79.09, sts16: 74.30, stsb_test: 77.03, sickr: 72.91, avg: 74.89}
  sbert_flow:
    label: "SBERT-flow"
    overrides: [pairs=sbert, post.pooler=first_last, post.kind=flow]
    scales: [sample, laptop, paper] # scale=short would stop during SBERT's warm-up
    paper: {sts12: 69.78, sts13: 77.27, sts14: 74.35, sts15: 82.01, sts16: 77.46, stsb_test: 79.12, sickr: 76.21, avg: 76.60}
  sbert_whitening:
    label: "SBERT-whitening"
    overrides: [pairs=sbert, post.pooler=first_last, post.kind=whitening]
    scales: [sample, laptop, paper] # scale=short would stop during SBERT's warm-up
    paper: {sts12: 69.65, sts13: 77.57, sts14: 74.66, sts15: 82.27, sts16: 78.39, stsb_test: 79.52, sickr: 76.91, avg: 77.00}
  sup_bert:
    label: "Sup. SimCSE BERT"
    overrides: [pairs=supervised]
    paper: {sts12: 75.30, sts13: 84.67, sts14: 80.19, sts15: 85.40, sts16: 80.82, stsb_test: 84.25, sickr: 80.39, avg: 81.57}
  sup_roberta:
    label: "Sup. SimCSE RoBERTa"
    overrides: [preset=sup-roberta-base]
    scales: [paper]
    paper: {sts12: 76.53, sts13: 85.21, sts14: 80.95, sts15: 86.03, sts16: 82.57, stsb_test: 85.83, sickr: 80.50, avg: 82.52}
  sup_roberta_large:
    label: "Sup. SimCSE RoBERTa-large"
    overrides: [preset=sup-roberta-large]
    scales: [paper]
    paper: {sts12: 77.46, sts13: 87.27, sts14: 82.36, sts15: 86.66, sts16: 83.93, stsb_test: 86.70, sickr: 81.95, avg: 83.76}
claims:
  - {text: Flow and whitening beat the untrained model, metric: avg, higher: [bert_flow, bert_whitening], lower: bert_first_last}
  - {text: Unsupervised SimCSE beats flow and whitening, metric: avg, higher: unsup_bert, lower: [bert_flow, bert_whitening]}
  - {text: Supervised SimCSE beats SBERT, metric: avg, higher: sup_bert, lower: [sbert, sbert_flow, sbert_whitening]}
  - {text: Flow and whitening gain uniformity, metric: uniformity, higher: bert_first_last, lower: [bert_flow, bert_whitening]}
  - {text: Flow and whitening lose alignment, metric: alignment, higher: [bert_flow, bert_whitening], lower: bert_first_last}
layout:
  title: Model
  best_in: block
  blocks:
    - title: Unsupervised
      arms: [bert_cls, bert_mean, bert_first_last, bert_layer1, bert_flow, bert_whitening, unsup_bert]
    - arms: [roberta_cls, roberta_mean, roberta_first_last, roberta_layer1, roberta_whitening, unsup_roberta, unsup_roberta_large]
    - {title: Supervised, arms: [sbert, sbert_flow, sbert_whitening, sup_bert]}
    - arms: [sup_roberta, sup_roberta_large]
