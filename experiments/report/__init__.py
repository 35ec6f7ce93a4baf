"""Show results: as tables, captions and charts, in files, on one page, and in Python. Nothing here imports torch."""
