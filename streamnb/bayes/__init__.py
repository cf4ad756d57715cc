"""Naive Bayes estimators that learn from batches or one row at a time. They need only numpy."""
