"""The readers of exported traffic."""
