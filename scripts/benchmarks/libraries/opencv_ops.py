"""OpenCV."""

from __future__ import annotations

import os
from functools import partial

import cv2
import numpy as np

from benchmarks.job import Calls, Job

VERSION = cv2.__version__


def calls(job: Job) -> Calls:
    cv2.setNumThreads(len(os.sched_getaffinity(0)))
    if job.op == "rotate":
        codes = {
            90: cv2.ROTATE_90_CLOCKWISE,
            180: cv2.ROTATE_180,
            270: cv2.ROTATE_90_COUNTERCLOCKWISE,
        }
        return [partial(cv2.rotate, job.args["image"], codes[job.args["angle"]])]
    rectangles = [
        ((x, y), (dx, dy), np.degrees(yaw))
        for x, y, _, dx, dy, _, yaw in job.args["boxes"].tolist()
    ]
    return [
        partial(
            cv2.dnn.NMSBoxesRotated, rectangles, job.args["scores"], 0, job.args["iou_threshold"]
        )
    ]
