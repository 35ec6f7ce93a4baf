"""Use a trained model: the `SimCSE` class, its search index, and its interface to MTEB."""
