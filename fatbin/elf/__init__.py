"""Reading, writing and linking cubins."""
