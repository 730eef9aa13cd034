"""Tables that point at each other, replaced together."""
