"""Chooses cases, and makes their data."""
