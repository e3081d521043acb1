"""Following one fact to the next with no LLM: what to search for, when to stop, how to rank."""
