"""Importing ms_ops starts nothing and changes nothing."""

import os
import sys
import warnings

import mindspore as ms
import numpy as np


def settings():
    context = [ms.get_context(key) for key in ("mode", "device_target")]
    threads = os.listdir("/proc/self/task")
    return dict(os.environ), context, threads, np.geterr(), list(warnings.filters), list(sys.path)


events = []
sys.addaudithook(lambda event, args: events.append(event))
before = settings()
import ms_ops  # noqa: E402

assert settings() == before
assert not {"subprocess.Popen", "os.system", "os.fork", "ctypes.dlopen"} & set(events)
assert ms_ops.__all__
print("done")
