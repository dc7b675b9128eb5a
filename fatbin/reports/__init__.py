"""What binaries hold, how large their parts are, and which GPUs run them."""
