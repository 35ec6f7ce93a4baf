# @package _global_
# The paper's model, data and recipe. It needs a GPU.
scale: paper
