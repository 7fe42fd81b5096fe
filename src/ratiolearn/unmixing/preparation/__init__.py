"""From what a user hands in to checked samples, their stretches and gaps, and a whitening."""
