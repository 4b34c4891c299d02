"""Lays a case out in buffers, runs it, and compares what comes back with the op."""
