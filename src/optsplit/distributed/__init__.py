"""Dask frames. The same model and splitter run on pieces; only small summaries meet.

`partitions` is the table as the model sees it, `routing` sends rows to buckets that fit in
memory, `buckets` splits one of those, `timeline` cuts in time, and `run` is the order of steps.
"""
