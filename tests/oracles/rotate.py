import numpy as np


def rotate(image, angle, *, axes=(0, 1)):
    return np.rot90(image, int(-angle // 90), axes)


def rotate_grad(grad, image, angle, *, axes=(0, 1)):
    sources = rotate(np.arange(image.size).reshape(image.shape), angle, axes=axes)
    result = np.zeros(image.size)
    result[sources] = grad
    return (result.reshape(image.shape),)
