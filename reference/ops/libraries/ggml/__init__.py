"""What ggml's ops compute. Axes run outermost first, so a shape is ggml's `ne` reversed."""
