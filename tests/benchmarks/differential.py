"""Random problems against `cross_val_score`: `python -m benchmarks.differential [FIRST LAST]`."""

import sys
from collections import defaultdict

from differential import compare


def main(first=0, last=3000):
    errors, faults = defaultdict(list), 0
    for seed in range(first, last):
        for way, error, fault in compare(seed):
            errors[way].append(error)
            if fault:
                faults += 1
                print(fault, flush=True)
    for way, found in errors.items():
        print(f"{way}: {len(found):,}, with a relative error of at most {max(found):.1e}")
    return faults


if __name__ == "__main__":
    sys.exit(1 if main(*map(int, sys.argv[1:])) else 0)
