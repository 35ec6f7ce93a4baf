"""Time our training step and scoring beside other ways to do the same work."""
