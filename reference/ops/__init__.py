"""What each operation computes, on logical arrays, and how far a correct kernel may stray from it."""
