"""What would become of kernels, for people to read."""
