"""The back end for CPUs: a warp is a vector."""
