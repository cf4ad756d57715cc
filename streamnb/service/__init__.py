"""The running service: its loop, broker link, store and metrics."""
