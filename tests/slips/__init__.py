"""Plausible slips in each lab, each made by editing a solution.

A lab's `SLIPS` maps each exercise to a list of
(text in the solution, what a student might write instead, "cause: words of the verdict").
"""

K_LOOP = ("tl.cdiv(a.shape[1], tk)", "a.shape[1] // tk", "dropped-tail: missed k = ")
STORE, INDENTED_STORE = "\n    tl.store(c,", "\n        tl.store(c,"
