"""A station: screen, expect, classify, alarm. No I/O and no clock."""
