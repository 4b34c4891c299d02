"""Whole programs under the sanitizer, with no op and no cases."""
