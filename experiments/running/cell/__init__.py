"""One cell, from its job to its run folder."""
