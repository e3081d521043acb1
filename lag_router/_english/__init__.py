"""Every English word list and pattern. Nothing here suits another language."""
