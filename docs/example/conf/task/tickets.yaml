kind: classification
path: tickets.csv
columns: [subject, team]
