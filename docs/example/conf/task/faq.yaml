kind: retrieval
path: faq_dev.csv
