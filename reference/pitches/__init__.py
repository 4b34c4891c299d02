"""How the host describes tensors: pitches, views, API formats, and the rules between them."""
