"""The public functions, their arguments, and the accessor that offers them on a frame."""
