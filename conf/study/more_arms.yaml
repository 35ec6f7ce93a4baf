# simcse train study=more_arms scale=short recipe=fast
# A first look at the arms that key_arms leaves out, on its first seed. The two studies share the cells of p = 0 and 0.1.
title: The other dropout rates, and synonyms
trial: true
source: Tables 1 and 3
overrides: ["seeds=[1]", log_every=1, eval.every=25]
arms:
  p0.1: {label: "p = 0.1 (SimCSE)", paper: 82.5}
  p0: {label: "p = 0", overrides: [dropout.p=0], paper: 71.1}
  p0.01: {label: "p = 0.01", overrides: [dropout.p=0.01], paper: 72.6}
  p0.05: {label: "p = 0.05", overrides: [dropout.p=0.05], paper: 81.1}
  p0.15: {label: "p = 0.15", overrides: [dropout.p=0.15], paper: 81.4}
  p0.2: {label: "p = 0.2", overrides: [dropout.p=0.2], paper: 80.5}
  p0.3: {label: "p = 0.3", overrides: [dropout.p=0.3]}
  p0.5: {label: "p = 0.5", overrides: [dropout.p=0.5], paper: 71.0}
  synonym: {label: Synonym, overrides: [pairs=synonym], paper: 77.4}
claims:
  - {text: "0.1 is the best of the paper's rates", higher: p0.1, lower: [p0, p0.01, p0.05, p0.15, p0.2, p0.5]}
