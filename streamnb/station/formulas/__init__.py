"""Sensors that are worked out from others.

A derived value is defined by the stored values and their times, not by the order in which they
came. `signal` holds those values, `joining` and `over_time` have the definitions, and `formula`
decides when a result is told. `derivation` puts them together for a station.
"""
