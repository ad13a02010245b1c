"""Rewrite the figures that the calibration guide shows."""

import argparse
import json
import time
from pathlib import Path

from benchmarks import ablations
from benchmarks.calibration import claims, power, real_data
from joblib import parallel_config

JOBS = {
    "real data": real_data.figures,
    "seeds": real_data.across_seeds,
    "noise": claims.noise_figures,
    "claims": claims.figures,
    "power": power.figures,
    "cost": power.cost,
    "ablations": ablations.figures,
}
RECORD = Path(__file__).parents[3] / "nbs" / "guides" / "calibration.json"


def rounded(row):
    return {
        key: round(value, 4) if isinstance(value, float) else value for key, value in row.items()
    }


def main():
    parser = argparse.ArgumentParser("benchmarks.calibration", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {list(JOBS)}; by default all")
    parser.add_argument("--workers", type=int, default=-1)
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"unknown jobs {sorted(unknown)}")
    for job in arguments.jobs or JOBS:
        started, rows = time.monotonic(), []
        with parallel_config(n_jobs=arguments.workers):
            for row in JOBS[job]():
                rows.append(rounded(row))
                print(rows[-1], flush=True)
        record = json.loads(RECORD.read_text("utf-8")) | {job: rows}
        record = {name: record[name] for name in JOBS if name in record}
        RECORD.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")
        print(f"{job}: {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
