"""condor_dagman and condor_submit_dag. Both are clients of the bindings."""
