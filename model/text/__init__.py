"""Text in, aligned pieces out."""
