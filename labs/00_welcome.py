# ---
# jupyter:
#   tilelab:
#     format: 1
# ---

# %% [markdown]
# # Welcome to tilelab
#
# A chip can compute far faster than it can fetch. Fast tensor code therefore cuts its arrays into
# **tiles**, brings a few at a time on chip, and does as much as it can with each. In these labs you
# write such code in plain Python, and see exactly what it moves. You need numpy, and no GPU.
#
# | Lab | You will find out | Minutes | Needs |
# |:--|:--|--:|:--|
# | [01 Tiles and grids](01_tiles_and_grids.ipynb) | what a kernel is, and what happens at the edges | 60 | numpy |
# | [02 Tiled matmul](02_tiled_matmul.ipynb) | how the same FLOPs can take a fraction of the bytes | 70 | 01 |
# | [03 Traffic and capacity](03_traffic_and_capacity.ipynb) | which tile is best, and how good any can be | 70 | 02 |
# | [04 Roofline and MFU](04_roofline_and_mfu.ipynb) | how bytes and FLOPs turn into time | 70 | 03 |
# | [05 Debugging clinic](05_debugging_clinic.ipynb) | how wrong kernels pass easy tests | 60 | 02 |
# | [06 On-chip memory](06_on_chip_memory.ipynb) | how to place tiles by hand, and what a second buffer buys | 75 | 03 |
# | [07 Tile order and L2](07_tile_order_and_l2.ipynb) | why it matters which tiles are computed together | 60 | 04 |
# | [08 Waves, split-K and Stream-K](08_waves_and_stream_k.ipynb) | what one more row can cost, and what to do about it | 75 | 07 |
# | [09 Precision and determinism](09_precision_and_determinism.ipynb) | why two correct runs can differ | 60 | 08 |
# | [10 Loop schedules](10_loop_schedules.ipynb) | how the same loops, reordered, run many times faster on your own CPU | 75 | 03, 08 |
# | [11 Softmax and attention](11_softmax_and_attention.ipynb) | how the n × n matrix never has to exist | 80 | 04, 05 |
# | [12 Tune a transformer layer](12_tune_a_transformer_layer.ipynb) | why prefill and decode want different tiles, and where the model is wrong | 75 | 08 |
# | [13 Layout and contention](13_layout_and_contention.ipynb) | how the same bytes can take several times as long | 75 | 04 |
# | [14 Gather and sparsity](14_gather_and_sparsity.ipynb) | how sorting the tokens makes a mixture of experts a matmul again | 80 | 13 |
# | [15 To a real GPU](15_to_a_real_gpu.ipynb) | what your kernel looks like in Triton, and why so many matmuls use the same tile | 75 | 04, 06 |
# | [16 Run a language model](16_run_a_language_model.ipynb) | how your own kernels write text, and why decoding is all bytes | 80 | 11, 12 |
#
# **How a lab works.** Run each cell with Shift+Enter. Where you see `guess = None`, put in your
# prediction: these carry no marks, and a wrong one teaches most. Where you see
# `raise NotImplementedError`, write your code. Run it, and then the folded cell after it, which you
# need not read: it checks your answer, and says what is wrong if it can. Hints and explanations are
# folded away too: click one to open it.
#
# **When you come back** to a lab, Python has forgotten your code. Run the lab's first cell, and go
# on from any exercise. Each lab ends with how to check it and hand it in.
#
# These notebooks are your own copies, and `tilelab start` never overwrites them. For a fresh copy
# of one, rename yours and run `tilelab start` again.
#
# To see where this is going, run the cell below and drag a slider. Labs 01 to 04 explain what it
# shows.

# %%
import tilelab as tl
from tilelab.lab import progress

tl.explore.matmul()

# %% [markdown]
# **Your progress.** To see which exercises you have passed, save your labs, and then run the cell
# above and the one below.

# %% tags=["nbval-ignore-output"]
progress()
