"""A user's own traffic, turned into a report, thresholds or a fitted head."""
