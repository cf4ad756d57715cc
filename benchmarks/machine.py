"""Steady timings on a shared machine, and what a program takes of it."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil

_SPIN = """
import os
parent = os.getppid()
os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
while os.getppid() == parent:
    sum(range(10_000))
"""
# A child's peak memory starts at its parent's, so a small program starts the one that is measured.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


@contextmanager
def cores_awake():
    """A virtual core that sleeps can take milliseconds to wake, so each spins when it is idle."""
    before = psutil.cpu_times()
    with ExitStack() as stack:
        for core in os.sched_getaffinity(0):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-S", "-c", _SPIN]))
            stack.callback(spinner.kill)
            os.sched_setaffinity(spinner.pid, {core})
        yield
    spent = before._make(np.subtract(psutil.cpu_times(), before))
    print(f"Time lost to other virtual machines: {spent.steal / sum(spent):.0%}.")


def timed(*arguments):
    """Seconds and peak resident MB of a Python module run as a program."""
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, "-m", *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(command).split()))
