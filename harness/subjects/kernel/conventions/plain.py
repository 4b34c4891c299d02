"""The default: our macros, and oneDNN's habits."""

from pitchspec.harness.model.convention import Convention

CONVENTION = Convention()
