"""From a results file to tables and plots."""
