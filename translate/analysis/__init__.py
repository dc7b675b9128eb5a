"""What is the same across the lanes of a warp, and where lanes part and meet."""
