"""The search on one subject: which cases to try, and what they covered."""
