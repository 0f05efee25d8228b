"""Ready-made hooks that need no data: parts of a model set to zero, and attention edges cut."""
