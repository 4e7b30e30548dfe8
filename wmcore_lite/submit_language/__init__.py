"""HTCondor's submit language, read with HTCondor's own parser. The agent and the shim share this."""
