"""Loads and calls users' Python, in a process of its own."""
