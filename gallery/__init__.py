"""Standard kernels, written plainly in tilelab. docs/gallery.md lists them.

Each file has some kernels, and then a function that makes a `Case` of them: the launches, the same
work in plain numpy, and a formula for the bytes. They are no part of the installed package, since
several come close to graded exercises.
"""

from gallery import attention, decode, matmuls, moe, norms, rows, scattered, stencils

CASES = {
    "layer norm": norms.layer_norm_case,
    "layer norm, backward": norms.layer_norm_backward_case,
    "RMS norm": norms.rms_norm_case,
    "RMS norm, backward": norms.rms_norm_backward_case,
    "dropout": stencils.dropout_case,
    "RoPE": stencils.rope_case,
    "convolution": stencils.convolution_case,
    "cross-entropy": rows.cross_entropy_case,
    "cumsum": rows.cumsum_case,
    "top-k": rows.top_k_case,
    "histogram": scattered.histogram_case,
    "embedding": scattered.embedding_case,
    "MoE layer": moe.case,
    "int4 matmul": matmuls.int4_case,
    "FP8 matmul": matmuls.fp8_case,
    "block-sparse matmul": matmuls.block_sparse_case,
    "persistent matmul": matmuls.persistent_case,
    "causal attention": attention.forward_case,
    "causal attention, backward": attention.backward_case,
    "paged decode": decode.case,
}
"""Each takes `large`: False for small, ragged sizes, and True for those of the benchmark."""
