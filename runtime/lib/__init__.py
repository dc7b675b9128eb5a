"""The folder that `cubin-run` puts on the library path. The build adds `libcuda.so.1`."""
