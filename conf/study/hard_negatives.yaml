# simcse train study=hard_negatives scale=laptop
# The triplets have no neutral hypotheses. So the last two arms are built from data.nli, on the same rows.
title: Hard negatives
source: Table 7
arms:
  none: {label: None, overrides: [pairs=supervised, pairs.hard_negatives=false], paper: 84.9}
  alpha0.5: {label: "Contradiction, alpha 0.5", overrides: [pairs=supervised, loss.hard_negative_weight=0.5], paper: 86.1}
  alpha1: {label: "Contradiction, alpha 1", overrides: [pairs=supervised, loss.hard_negative_weight=1], paper: 86.2}
  alpha2: {label: "Contradiction, alpha 2", overrides: [pairs=supervised, loss.hard_negative_weight=2], paper: 86.2}
  control: {label: "NLI rows, contradiction", overrides: [pairs=nli, pairs.label=triplets]}
  neutral: {label: "NLI rows, plus neutral", overrides: [pairs=nli, pairs.label=triplets_neutral], paper: 85.3}
claims:
  - {text: Hard negatives help, higher: alpha1, lower: none}
  - {text: Neutral hypotheses as negatives do harm, higher: control, lower: neutral}
layout:
  best_in: block # the two blocks train on different rows
  blocks:
    - title: Hard neg.
      columns: [None, alpha 0.5, alpha 1, alpha 2]
      rows: {Triplets: [none, alpha0.5, alpha1, alpha2]}
    - title: Hard neg.
      columns: [Contradiction, Plus neutral]
      rows: {NLI rows: [control, neutral]}
