"""Make a corpus like the paper's from WikiExtractor's output: a million lines of whole articles, a sentence a line.

python docs/wikipedia_corpus.py FOLDER wikipedia1m.txt
"""

import re
import sys
from itertools import islice
from pathlib import Path
from random import Random

from nltk.tokenize import PunktSentenceTokenizer

LINES = 1_000_000
ARTICLES_TO_LEARN_FROM = 1_000  # Punkt learns its abbreviations from these, so it needs no download

folder, corpus = map(Path, sys.argv[1:])
files = (path.read_text("utf-8") for path in sorted(folder.rglob("wiki_*")))
articles = [article for text in files for article in re.findall(r"<doc .*?>\n(.*?)</doc>", text, re.DOTALL)]
Random(0).shuffle(articles)

splitter = PunktSentenceTokenizer("\n".join(articles[:ARTICLES_TO_LEARN_FROM]))
paragraphs = (paragraph.strip() for article in articles for paragraph in article.splitlines())
sentences = (sentence for paragraph in paragraphs for sentence in splitter.tokenize(paragraph))
corpus.write_text("".join(f"{sentence}\n" for sentence in islice(sentences, LINES)), "utf-8", newline="\n")
