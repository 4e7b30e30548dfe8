"""Pure functions from a job to what a scheduler is told."""
