"""Grids: the file, a cell's test, the table of results and the pictures."""
