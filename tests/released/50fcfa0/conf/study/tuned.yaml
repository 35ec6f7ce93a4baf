title: A user's own study
grid: {train.eps: [1e-8, 1e-3]}
arms:
  plain: {label: Plain}
  mine: {label: Reversed, overrides: [pairs._target_=mine.reverse]}
claims:
  - {text: Reversing helps, higher: mine, lower: plain}
