"""Tables that go into a paper as they are.

A `sheet` is a table of scores, apart from any format. `layouts` makes a study's own, and `pivoting` makes one by keys.
Both get a `caption`, and `typesetting` fits them to a column or a page.
"""
