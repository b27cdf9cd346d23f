"""What MindSpore does behind a call, and what the package assumes of it."""
