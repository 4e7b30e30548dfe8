"""HTCondor: one plugin, over a real or a simulated schedd."""

from wmcore_lite import older_htcondor

older_htcondor.load()
