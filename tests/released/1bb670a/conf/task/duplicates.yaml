kind: pairs
path: duplicates.csv
