"""Probes of what NVIDIA's documents leave open. They run on a GPU, or under `cubin-run`."""

from . import matrices, special, textures

# Each takes the device, and gives an array of words.
PROBES = {**special.PROBES, **textures.PROBES, **matrices.PROBES}
