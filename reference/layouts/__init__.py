"""Where an element lives: one mechanism, a catalogue, and two grammars of names."""
