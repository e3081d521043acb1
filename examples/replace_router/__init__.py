"""An LLM router with five destinations, and the four steps that replace it."""
