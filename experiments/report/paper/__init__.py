"""Tables of scores that go into a paper as they are.

`layouts` arranges a study's own table, `pivot` arranges one by any keys, and `ablation` sets each arm against a
baseline. All leave it to `score_table` to mark the best scores and to write the caption.
"""
