"""condor_master: the process in which a pool moves by itself, and the care that nothing outlives it."""
