"""The sanitizer: kernels compiled with checks, and run as fibers. `backend.Sanitizer` is its door."""
