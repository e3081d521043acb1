"""The application's own routes, and which of them claims a message."""
