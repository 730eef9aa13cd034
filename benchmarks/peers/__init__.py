"""The methods that we are compared with, each through its own package and with its defaults."""
