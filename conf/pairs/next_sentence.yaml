# A sentence, and one that follows it. An empty line in the corpus ends an article.
source: next
window: 1 # The positive is drawn from this many following sentences.
