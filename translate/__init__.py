"""IR to native code: analyses, passes, back ends, and the process that runs them."""
