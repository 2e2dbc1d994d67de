"""Ops that users define in Python: their schemas, and their references behind the target ABI."""
