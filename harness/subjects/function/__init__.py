"""A Python function as a subject. It is given arrays, launches what it likes, and returns arrays."""

from .subject import NoBackend, function_subjects

__all__ = ["NoBackend", "function_subjects"]
