"""A Decision in, an Answer out."""
