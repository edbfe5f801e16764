"""Users' own estimators: their inputs, their complexity and their scores."""
