"""From a source and a case's macros to a built program."""
