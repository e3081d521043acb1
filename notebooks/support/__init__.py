"""What the notebooks share, so that their cells can keep to the story."""
