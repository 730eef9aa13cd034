"""Rules between columns: the search for them, and the change of columns that keeps them."""
