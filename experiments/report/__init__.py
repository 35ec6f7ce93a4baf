"""Show results. Nothing here imports torch.

`content` has what a study's report says, from its `study_tables`, `captions`, `cautions` and tables for a `paper`.
`build` writes that to reports/, in several `formats` and on one `page`, with the `charts`, and its `cache` spares it
what has not changed. `replication` puts it all in one LaTeX document. `results` and `run` offer the same in Python.
"""
