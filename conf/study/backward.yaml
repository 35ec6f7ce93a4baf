# simcse train study=backward scale=short precision=bf16 data.corpus=wiki1m_head
# The sampled arm takes half as many steps again. That is worth it only where those still cost less time.
title: A sampled backward pass against the exact one
trial: true
overrides: ["seeds=[0,1,2]", eval.every=150] # so each run is scored once, at its end
arms:
  exact: {label: "Exact, 100 steps", overrides: [train.max_steps=100]}
  sampled: {label: "Sampled, 150 steps", overrides: [train.backward=sampled, train.max_steps=150]}
claims:
  - {text: 150 sampled steps beat 100 exact ones, higher: sampled, lower: exact}
