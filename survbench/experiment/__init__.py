"""From a config to tasks to a results file."""
