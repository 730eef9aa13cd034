"""What the commands do: from files, through the estimators, to files."""
