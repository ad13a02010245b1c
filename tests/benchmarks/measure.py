"""Clocks, and the rows in which the benchmarks report."""

import os
import pkgutil
import platform
import re
import resource
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path


def run(job, *arguments):
    """The record of a job, which is named as `module:function`."""
    started = time.monotonic()
    rows = list(pkgutil.resolve_name(f"benchmarks.{job}")(*arguments))
    return {"setup": describe_setup(), "seconds": round(time.monotonic() - started), "rows": rows}


def timed(call, repeats=1):
    """The least wall time of some calls, and the last one's result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return min(times), result


def peak_megabytes():
    """The most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def rounded(value):
    return float(f"{value:.3g}")


def figure(job, peer, ours, theirs, *, unit="s", target=None, check, sampled=False):
    """One comparison. Less is better, so a ratio above 1 is in our favour.

    `check` says whether the answers agree, and how closely. `sampled` says that the peer was
    timed on a sample of the subsets, and its time scaled up to all of them.
    """
    exact = isinstance(ours, int)
    return {
        "job": job,
        "peer": peer,
        "ours": ours if exact else rounded(ours),
        "theirs": theirs if exact else rounded(theirs),
        "unit": unit,
        "ratio": rounded(theirs / ours),
        "target": target,
        "agrees": bool(check[0]),
        "agreement": check[1],
        "sampled": sampled,
    }


def close(ours, theirs, tolerance, what="losses"):
    """A check on the largest relative difference between two arrays."""
    gap = abs(ours / theirs - 1).max()
    return gap <= tolerance, f"{what} within {gap:.0e}" if gap else f"{what} equal"


def processor():
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True)
    named = re.search(r"model name\s*:(.*)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.machine()


def describe_setup():
    """The hardware and the versions."""
    packages = ["structural-fuzzing", "numpy", "scipy", "pandas", "scikit-learn"]
    packages += ["mlxtend", "shapiq", "abess"]
    return {
        "processor": processor().strip(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
    } | {package: version(package) for package in packages}
