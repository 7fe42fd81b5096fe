"""Reading recordings from files, choosing their columns, and writing components out."""
