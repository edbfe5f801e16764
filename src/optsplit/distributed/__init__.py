"""Dask frames: holding pieces and moving rows. Nothing here decides a row's part."""
