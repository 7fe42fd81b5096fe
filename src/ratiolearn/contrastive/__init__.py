"""The four parts of a method: pairs, encoder, critic and objective. Plain torch, no I/O."""
