"""What OpenVINO's own ops compute, and chains of ops."""
