"""A model's test score, and how far it may be from the true one. `trial` has the steps."""
