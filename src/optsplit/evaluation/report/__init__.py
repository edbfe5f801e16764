"""Can this split be trusted? The measurements, and how they are shown."""
