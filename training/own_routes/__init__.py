"""Learns whether a route of an application's own claims a message."""
