"""Where setup.py puts the native libraries."""
