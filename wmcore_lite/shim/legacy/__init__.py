"""The first-generation modules `htcondor` and `classad`, built on `htcondor2` and `classad2`."""

from wmcore_lite.shim.legacy.install import modules_installed

__all__ = ["modules_installed"]
