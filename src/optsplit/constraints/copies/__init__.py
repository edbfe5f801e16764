"""Find the rows that are copies of each other. `finder` has the steps."""
