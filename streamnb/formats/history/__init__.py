"""The one reader of history files, for `init`, `replay` and `train`.

files -> layout -> table (dates, zones) -> reader (naming, numbers) -> order -> memory
"""
