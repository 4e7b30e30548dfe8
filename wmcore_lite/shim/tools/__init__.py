"""The `condor_*` programs. Each is a client of the bindings, and is on PATH only inside a fake pool."""
