"""Replay of history, its scores and its report."""
