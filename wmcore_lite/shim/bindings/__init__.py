"""The Python bindings: the clients' side of `htcondor2.Schedd` and `htcondor2.Collector`."""
