# wandb sweep docs/wandb_sweep.yaml, then `wandb agent` with the id that it prints.
# The agent runs the ordinary command once a point. Set SIMCSE_DATA for local data.
command: [simcse, train, scale=laptop, save_model=false, "${args_no_hyphens}"]
method: bayes
metric: {name: best/stsb_dev, goal: maximize}
parameters:
  dropout.p: {distribution: uniform, min: 0.01, max: 0.4}
  train.lr: {distribution: log_uniform_values, min: 0.00001, max: 0.001}
