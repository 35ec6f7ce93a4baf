_target_: my_loss.scaled
weight: 3
