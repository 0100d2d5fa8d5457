"""What a kernel may say.

These functions check their arguments, record an op and work out the result's shape and dtype, in
the same way under every executor. Only the values are left to the executor's `Program`.
"""
