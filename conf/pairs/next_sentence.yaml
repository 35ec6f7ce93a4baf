# A sentence, and one of the next `window` at random. An empty line in the corpus ends an article.
source: next
window: 1
