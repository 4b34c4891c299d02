"""Upstream's answers where they are wrong. Only `upstream=True` leads here."""
