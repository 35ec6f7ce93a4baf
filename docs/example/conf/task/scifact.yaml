kind: retrieval
path: scifact
split: test
