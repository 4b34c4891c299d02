"""What a kernel file says, and how a case is put to it."""
