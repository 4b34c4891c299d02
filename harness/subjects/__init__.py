"""What can be on trial. Nothing is imported here, since `--help` reads `kernel/keys.py` and must be quick."""
