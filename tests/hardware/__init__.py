"""Probes of what NVIDIA's documents leave open. They run on a GPU, or under `cubin-run`.

Nothing here may import more than Python's own library, so that a GPU's driver is all that it needs.
"""

from . import formats, instructions, levels, matrices, special, textures

# Each takes the device, and gives an array of words.
PROBES = {
    name: probe
    for family in (special, textures, levels, formats, matrices, instructions)
    for name, probe in family.PROBES.items()
}
