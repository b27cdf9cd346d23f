"""Two functions for amp to rewrite. It would run their products in float16."""

from mindspore import ops

multiply = ops.MatMul()


def plain(x):
    product = multiply(x, x)
    return product


def nesting(x):
    def inner():
        return None

    product = multiply(x, x)
    return product
