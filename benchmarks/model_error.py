"""Compare tl.estimate with measured float16 matmul times.

    python benchmarks/model_error.py MACHINE DEVICE FILE.csv...

It uses the rows whose `device` column contains DEVICE. The other columns are batch, m, n, k and
time_us, and tile_m, tile_n and tile_k where the tile is known.
"""

import csv
import sys
from collections import defaultdict

import numpy as np

import tilelab as tl


def report(label, pairs):
    measured, modelled = np.array(pairs).T
    median, worst_tenth = np.percentile(abs(modelled / measured - 1), [50, 90])
    print(
        f"{label}: {len(pairs)} rows, error {median:.0%} (median) and {worst_tenth:.0%} (90th "
        f"percentile); the model is too quick on {np.mean(modelled < measured):.0%} of them"
    )


def main(machine, device, *paths):
    sets = defaultdict(list)
    for path in paths:
        with open(path, encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if device in row["device"]]
        for row in rows:
            gemm = tl.Gemm(*(int(row[x]) for x in "mnk"), "float16", int(row["batch"]))
            tile = tuple(int(row[f"tile_{x}"]) for x in "mnk") if row["tile_m"] else None
            pair = float(row["time_us"]), 1e6 * tl.estimate(gemm, machine, tile).seconds
            sets["tile given" if tile else "tile chosen by the model"].append(pair)
    for label, pairs in sets.items():
        report(label, pairs)


if __name__ == "__main__":
    main(*sys.argv[1:])
