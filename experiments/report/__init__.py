"""Show results. Nothing here imports torch.

- `table` is the one model of a table. `writers` turns it into text, Markdown, CSV and HTML, and `latex` into LaTeX.
- `study_tables` lists the columns of a study's tables: add a column there. `paper` has the short tables for a paper.
- `content` is all that a study's report says: those tables, with their `captions` and `cautions`.
- `build` writes reports/: the `study_files`, the `charts` and the `page`. `watch` keeps the page current.
- `manuscript` writes one LaTeX document of all the studies, with an appendix.
- `results` and `run` offer all this in Python.
"""
