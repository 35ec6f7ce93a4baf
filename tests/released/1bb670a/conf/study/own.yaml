title: A user's own code
tasks: [duplicates]
arms:
  plain: {label: Plain}
  padded: {label: Padded, overrides: [pairs=pad]}
  scaled: {label: Scaled, overrides: [method=scaled]}
claims:
  - {text: Padding helps, higher: padded, lower: plain}
