"""A Complexity and a conversation in, a Decision out."""
