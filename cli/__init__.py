"""The commands. They use only the public names of the other packages."""
