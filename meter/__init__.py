"""A static page that scores a message as it is typed. See README.md here."""
