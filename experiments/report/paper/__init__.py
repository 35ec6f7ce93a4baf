"""Tables of scores that go into a paper as they are.

`layouts` arranges a study's own table, and `pivot` arranges one by any keys. Both leave it to `score_table` to mark the
best scores and to write the caption.
"""
