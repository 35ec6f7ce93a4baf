"""From a command to its cells, with everything checked before step 1.

In order: `request` reads the command, `expand` lists its studies and arms, and `prepare` makes each arm's `cells` from
their inputs and matches them with the `stored` runs. Only `prepare` needs torch.
"""
