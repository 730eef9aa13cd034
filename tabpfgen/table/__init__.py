"""Tables as users hold them, and their encoding as ranks and codes."""
