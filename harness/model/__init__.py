"""The types that every step shares. This room imports no other."""
