"""From encoded rows and part sizes to a part for every row."""
