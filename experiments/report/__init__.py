"""Show results. Nothing here imports torch.

`content` has what a study's report says, from its `study_tables`, `captions` and `cautions`. `build` writes that to
reports/, in several `formats` and on one `page`, with the `charts`. `results` and `run` offer the same in Python.
"""
