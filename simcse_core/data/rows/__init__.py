"""From bytes to rows of text. `tables.read_rows` is the entry point, and uses the other modules in this order:

1. `shards` lists the files that a path stands for, and `text` decodes them.
2. `formats` reads each file as raw rows, with `delimited` for CSV and TSV.
3. `columns` finds the wanted columns in the header, and `cells` normalises their text.
4. `where` keeps the rows that the user asked for, and `splits` keeps those of one split.
"""
