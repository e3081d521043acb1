"""Text in, Complexity out."""
