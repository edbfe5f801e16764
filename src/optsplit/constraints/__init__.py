"""What a split promises. Each step works on a bucket of rows, or on merged summaries of them."""
