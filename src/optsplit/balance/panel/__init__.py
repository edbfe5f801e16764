"""A panel of quick models, whose held-out losses say what each row will add to a test score."""
