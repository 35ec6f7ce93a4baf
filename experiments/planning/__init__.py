"""From a command to its cells, with everything checked before step 1.

In order: `request` reads the command, `expand` lists its studies and arms, and `prepare` loads the `inputs` and makes
each arm's `cells`. Only the last step needs torch.
"""
