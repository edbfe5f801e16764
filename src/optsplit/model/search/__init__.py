"""Search for the terms of a model. `strategy` chooses among the searches."""
