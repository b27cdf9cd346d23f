"""A module per library, with its `VERSION` and `calls(job)`. Set-up is not timed."""
