"""A run over a library's ops."""
