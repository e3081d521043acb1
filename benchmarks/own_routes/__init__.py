"""Routes of the application's own, and the sources that `fit` learns."""
