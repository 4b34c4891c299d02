"""Shrinks a failing case, and explains its fault."""
