"""The experiments. Each module turns a task into its figures."""
