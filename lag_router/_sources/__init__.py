"""Where a message is searched: the sources, how well each fits, and the choice."""
