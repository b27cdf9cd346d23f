"""pykdtree, building its tree in every call as ms_ops does."""

from __future__ import annotations

from functools import partial
from importlib.metadata import version
from typing import Any

from pykdtree.kdtree import KDTree

from benchmarks.job import Calls, Job

VERSION = version("pykdtree")


def calls(job: Job) -> Calls:
    args = job.args

    def query(leaf: int) -> Any:
        if job.op == "knn":
            return KDTree(args["xyz"][0], leaf).query(args["center_xyz"][0], args["k"])[1].T
        return KDTree(args["source"][0], leaf).query(args["target"][0], 3)

    return [partial(query, leaf) for leaf in (8, 16, 32)]
