"""Host rules of the upstream kernels: which one runs, on what grid, in what order."""
