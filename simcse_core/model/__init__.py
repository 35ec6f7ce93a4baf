"""The encoder: how it is loaded, how it turns text into vectors, and how it is saved."""
