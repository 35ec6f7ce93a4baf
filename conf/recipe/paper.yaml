# @package _global_
# The paper's optimiser, as in config.yaml: AdamW, linear decay, no warm-up, gradients clipped at 1.
recipe: paper
