"""DAG files, read into plain records. The agent and the shim's DAGMan share this."""
