"""condor_submit: turns a submit description and its item data into a cluster's job ads."""

from wmcore_lite import older_htcondor

older_htcondor.load()
