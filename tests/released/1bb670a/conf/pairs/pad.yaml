_target_: mine.pad
words: words.txt
folder: fillers
key: ${oc.env:MY_KEY}
