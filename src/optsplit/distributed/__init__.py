"""Dask frames. The same model and splitter run on pieces; only small summaries meet.

Start at `run`, which is the order of the steps.
"""
