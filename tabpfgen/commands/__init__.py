"""What the commands do: from files, through the estimators, to files."""


class LeakError(Exception):
    """A privacy audit failed. The message is the audit's report."""
