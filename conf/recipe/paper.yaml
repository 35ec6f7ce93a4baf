# @package _global_
# The paper's optimiser: AdamW, linear decay, no warm-up, gradients clipped at 1.
recipe: paper
