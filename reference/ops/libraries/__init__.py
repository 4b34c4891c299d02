"""What the ops of audited libraries compute, where no standard op says it. `tracing` follows every formula."""
