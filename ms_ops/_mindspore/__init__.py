"""Every private MindSpore name that the package uses, and every trick that works round MindSpore.

Each has its reason beside it, and a test in `tests/mindspore/` that trips when MindSpore changes.
Private names are looked up when they are first needed, so that losing one breaks only what
depends on it, and never `import ms_ops` or calls on NumPy arrays.
"""
