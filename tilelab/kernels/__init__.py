"""Ready-made operations. They are ordinary kernels, and use nothing that yours cannot."""
