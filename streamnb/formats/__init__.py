"""Payloads and history files in, verdicts out."""
