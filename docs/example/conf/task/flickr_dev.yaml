kind: retrieval
path: flickr_dev.csv
