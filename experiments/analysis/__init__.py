"""From stored runs to numbers: results by arm, statistics and verdicts. Nothing here imports torch."""
