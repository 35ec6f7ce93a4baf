title: Cropping, for a support desk
overrides: [data.dev=faq, data.test=faq_test.csv]
tasks: [duplicates, tickets]
arms:
  untrained: {label: Untrained, overrides: [loss.objective=none, model.pooler=mean]}
  dropout: {label: SimCSE, overrides: [pairs=dropout]}
  crop: {label: Crop 30%, overrides: [pairs=crop, pairs.rate=0.3]}
claims:
  - {text: Cropping finds more answers, metric: test, higher: crop, lower: dropout}
  - {text: Training helps to spot duplicates, metric: duplicates, higher: dropout, lower: untrained}
