# @package _global_
# The first 100 steps of the paper's run: Figure 2 on a CPU.
scale: short
seeds: [0]
train:
  max_steps: 100
  decay_steps: 15625
eval:
  every: 10
