"""Finding the artefacts of a recording by their own events, and subtracting them."""
