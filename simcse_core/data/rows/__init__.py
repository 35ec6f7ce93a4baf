"""From bytes to rows of text."""
