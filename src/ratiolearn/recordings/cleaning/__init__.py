"""Taking components out of a recording, and measuring what that did."""
