"""Choosing the rows and columns that stand in for a table."""
