"""Judging splits and models: reports, comparisons, and estimators' complexity."""
