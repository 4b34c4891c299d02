"""What `pitchspec bench` needs: timing, and the choice of a tuned kernel."""
