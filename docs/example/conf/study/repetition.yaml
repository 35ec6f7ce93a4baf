title: Word repetition
arms:
  simcse: {label: SimCSE}
  repeat: {label: Repeat words, overrides: [pairs=repeat]}
  both: {label: Swap and repeat, overrides: [pairs=swap_then_repeat]}
claims:
  - {text: Repetition beats dropout alone, higher: repeat, lower: simcse}
