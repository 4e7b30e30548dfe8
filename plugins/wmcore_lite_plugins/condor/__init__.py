"""HTCondor: one plugin, over a real or a simulated schedd."""
