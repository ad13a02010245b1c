"""Run the benchmarks, and record their figures for the guide to speed."""

import argparse
import json
import multiprocessing
import os
import shlex
import shutil
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import run

# Each of these has the machine to itself.
RACES = {
    "pipeline-ridge": "pipelines:ridge",
    "pipeline-logistic": "pipelines:logistic",
    "pipeline-tree": "pipelines:tree",
    "families": "pipelines:families",
    "whole": "pipelines:whole_jobs",
    "linear": "selection:linear",
    "logistic": "selection:logistic",
    "refits": "selection:refits",
    "leaps": "wide_tables:beside_leaps",
    "abess": "wide_tables:beside_abess",
    "rules": "wide_tables:under_rules",
    "forward": "selection:forward",
    "campaign": "campaigns:figures",
    "curves": "curves:figures",
    "shapley": "shapley:figures",
    "workers": "scale:workers",
    "threads": "scale:threads",
}
# These count evaluations or memory, or check generous limits, so they run two at a time.
CHECKS = {
    "growth": "growth:figures",
    "mechanisms": "mechanisms:figures",
    "wide": "wide:timings",
    "adaptive": "searches:figures",
    "agreement": "agreement:figures",
    "linear-memory": "scale:linear_memory",
    "summary": "scale:summary",
    "sweep-memory": "sweep:memory",
}
JOBS = RACES | CHECKS
RECORD = Path(__file__).parents[2] / "nbs" / "guides" / "benchmarks.json"


def parse_arguments():
    parser = argparse.ArgumentParser("benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; by default all")
    parser.add_argument("--peer", help="a Python that has PyPI's structural-fuzzing installed")
    parser.add_argument("--output", type=Path, default=RECORD, help="other jobs in it are kept")
    arguments = parser.parse_args()
    arguments.jobs = arguments.jobs or list(JOBS)
    if unknown := [job for job in arguments.jobs if job not in JOBS]:
        parser.error(f"unknown jobs {unknown}; choose from {', '.join(JOBS)}")
    if "campaign" in arguments.jobs and not os.path.isfile(arguments.peer or ""):
        parser.error("the campaign job needs --peer, the path of the other package's Python")
    rscript = shlex.split(os.environ.get("RSCRIPT", "Rscript"))
    if "leaps" in arguments.jobs and not shutil.which(rscript[0]):
        parser.error(
            "the leaps job needs R and its leaps package (conda-forge's r-leaps). Put Rscript on "
            "the PATH, or set RSCRIPT to the command that starts it, or name the other jobs."
        )
    return arguments


def in_own_process(job, peer):
    """A job's record, or None if it failed. No job inherits another's memory or imports."""
    arguments = [peer] if job == "campaign" else []
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(run, JOBS[job], *arguments).result()
        except Exception:  # the other jobs are still worth running
            traceback.print_exc()
            return None


def finished(jobs, peer):
    for group, at_once in ((RACES, 1), (CHECKS, 2)):
        chosen = [job for job in group if job in jobs]
        with ThreadPoolExecutor(at_once) as pool:
            yield from zip(
                chosen, pool.map(lambda job: in_own_process(job, peer), chosen), strict=True
            )


def main():
    arguments = parse_arguments()
    record = json.loads(arguments.output.read_text("utf-8")) if arguments.output.exists() else {}
    os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL")})
    faults, compared = [], []
    for job, entry in finished(arguments.jobs, arguments.peer):
        if entry is None:
            faults.append(f"The job {job} failed.")
            continue
        print(f"{job}, {entry['seconds']} s")
        for row in entry["rows"]:
            print("   ", "; ".join(f"{key}: {value}" for key, value in row.items()), flush=True)
        compared += [row for row in entry["rows"] if "ratio" in row]
        record[job] = entry
        text = json.dumps(
            {name: record[name] for name in JOBS if name in record}, indent=1, ensure_ascii=False
        )
        arguments.output.write_text(text + "\n", "utf-8")
    for row in compared:
        if row["target"] and row["ratio"] < row["target"]:
            print(f"Missed: {row['job']}: {row['ratio']}, for a target of {row['target']}")
        if not row["agrees"]:
            faults.append(f"The answers differ: {row['job']}: {row['agreement']}")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
