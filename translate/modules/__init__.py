"""A module's images, its variables, and the choice among them."""
