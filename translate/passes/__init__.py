"""IR to IR. Each pass changes a function or program in place and leaves it verifiable."""
