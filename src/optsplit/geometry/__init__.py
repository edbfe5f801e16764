"""Rows as points: their coordinates, leaves of near rows, and the energy distance."""
