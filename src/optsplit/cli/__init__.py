"""The command line: files in, files out, and no logic of its own."""
