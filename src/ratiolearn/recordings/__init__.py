"""A user's recordings: reading and writing them, their artefacts, cleaning, and the report."""
