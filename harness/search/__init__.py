"""From a kernel to a verdict: draw, lay out, launch, compare, explain."""
