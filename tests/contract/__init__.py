"""Operators that exist only here, and between them say all that a spec can."""
