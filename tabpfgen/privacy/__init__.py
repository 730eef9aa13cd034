"""Who the people in a table are, and which of its values would name them."""
