"""Failures that have an exit status of their own."""


class LeakError(Exception):
    """A privacy audit failed. The message is the audit's report."""
