"""The header's syntax, and the meaning of the keys that every subject has."""
