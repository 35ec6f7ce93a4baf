# @package _global_
# The paper's model, data and recipe, as in config.yaml. It needs a GPU.
scale: paper
