"""Register-tiled products, one thread at a time, with the thread's own sums as the vectors.

Such a loop holds dozens of sums for each thread, so with the warp as the vector every multiply-add
would go to memory. `sums.py` finds them, `plan.py` makes `tile` operations of their steps, and
`code.py` writes those. Each sum keeps the order of its steps, so no bit changes.
"""
