def reverse(text, rng):
    return " ".join(reversed(text.split()))
