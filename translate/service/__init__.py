"""The translator process and its cache, and translation ahead of time."""
