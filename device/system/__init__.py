"""The operating system's part: child processes, temporary folders and the cache."""
