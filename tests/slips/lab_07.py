"""Slips in lab 07."""

from slips import K_LOOP

SLIPS = {
    "wave_bytes": [
        ("{i for i, j in tiles}", "[i for i, j in tiles]", "wrong-result: lies in one row"),
        ("* tm + len(columns) * tn", "* tn + len(columns) * tm", "wrong-result: not square"),
        ("k * 2", "k", "wrong-result: exactly 1/2 times"),
    ],
    "lru_misses": [
        ("held.remove(tile)", "continue", "wrong-result: a hit makes a tile recent"),
        ("> capacity", ">= capacity", "wrong-result: the tiles just fit"),
        ("held.remove(tile)", "pass", "wrong-result: loaded twice running"),
    ],
    "grouped_order": [
        ("min(group, rows - first_row)", "group", "wrong-result: the last band is shorter"),
        ("group * columns", "group * rows", "wrong-result: in a later band"),
        (
            "min(group, rows - first_row)",
            "tl.schedulers.grouped(group).width",
            "ready-made: own",
        ),
    ],
    "grouped_matmul": [
        ("columns, group)", "columns, 1)", "over-budget: bytes from DRAM"),
        ("columns, group)", "columns, rows)", "over-budget: L2 holds 1,000 bytes"),
        ("columns, group)", "columns, 3)", "over-budget: bytes from DRAM"),
        K_LOOP,
    ],
    "best_group": [
        ("tl.cdiv(cores, group)", "cores / group", "wrong-result: ends in mid-column"),
        ("group * tm", "group * tn", "wrong-result: the tile is wide"),
        ("cores + 1", "cores", "wrong-result: one column of tiles"),
        ("range(1,", "range(2,", "wrong-result: one row of tiles"),
    ],
}
