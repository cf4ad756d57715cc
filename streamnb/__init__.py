"""Streaming naive Bayes monitoring for dam sensors."""
