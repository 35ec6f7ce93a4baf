# simcse train study=sources scale=laptop
title: Sources of supervised pairs
source: Table 4
overrides: [loss.mask_false_negatives=false] # the paper's loss for every source, even one from a file of yours
equal_rows: [qqp, flickr30k, paranmt, entailment, neutral, contradiction, all]
arms:
  qqp: {label: "QQP, cut", overrides: [pairs=qqp], paper: 81.8}
  flickr30k: {label: "Flickr30k, cut", overrides: [pairs=flickr30k], paper: 81.5}
  paranmt: {label: "ParaNMT, cut", overrides: [pairs=paranmt], paper: 79.7}
  entailment: {label: "NLI entailment, cut", overrides: [pairs=nli, pairs.label=entailment], paper: 84.1}
  neutral: {label: "NLI neutral, cut", overrides: [pairs=nli, pairs.label=neutral], paper: 82.6}
  contradiction: {label: "NLI contradiction, cut", overrides: [pairs=nli, pairs.label=contradiction], paper: 77.5}
  all: {label: "NLI all, cut", overrides: [pairs=nli, pairs.label=all], paper: 81.7}
  qqp_full: {label: "QQP, full", overrides: [pairs=qqp], paper: 81.8}
  flickr30k_full: {label: "Flickr30k, full", overrides: [pairs=flickr30k], paper: 81.4}
  paranmt_full: {label: "ParaNMT, full", overrides: [pairs=paranmt], paper: 78.7}
  entailment_full: {label: "NLI entailment, full", overrides: [pairs=nli, pairs.label=entailment], paper: 84.9}
  neutral_full: {label: "NLI neutral, full", overrides: [pairs=nli, pairs.label=neutral], paper: 82.9}
  contradiction_full: {label: "NLI contradiction, full", overrides: [pairs=nli, pairs.label=contradiction], paper: 77.6}
  all_full: {label: "NLI all, full", overrides: [pairs=nli, pairs.label=all], paper: 81.9}
  hard_negatives: {label: Entailment + hard negatives, overrides: [pairs=supervised], paper: 86.2}
  anli: {label: The same + ANLI, overrides: [pairs=anli], paper: 85.0}
claims:
  - {text: Entailment pairs are the best source, higher: entailment, lower: [qqp, flickr30k, paranmt, neutral, contradiction, all]}
  - {text: Adding ANLI lowers the score, higher: hard_negatives, lower: anli}
layout:
  blocks:
    - title: Data set
      columns: [Cut to one size, Full]
      rows:
        QQP: [qqp, qqp_full]
        Flickr30k: [flickr30k, flickr30k_full]
        ParaNMT: [paranmt, paranmt_full]
        NLI entailment: [entailment, entailment_full]
        NLI neutral: [neutral, neutral_full]
        NLI contradiction: [contradiction, contradiction_full]
        NLI all: [all, all_full]
        Entailment + hard negatives: [null, hard_negatives]
        The same + ANLI: [null, anli]
