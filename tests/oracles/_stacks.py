import numpy as np


def rows_of_each_scan(counts):
    owner = np.repeat(np.arange(len(counts)), counts)
    return [np.flatnonzero(owner == scan) for scan in range(len(counts))]
