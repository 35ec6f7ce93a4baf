"""Tables, verdicts, figures and a page, from run folders alone. Nothing here imports torch."""
