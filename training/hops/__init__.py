"""Training the ranker that hops use."""
