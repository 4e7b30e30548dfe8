"""The first-generation modules `htcondor` and `classad`, built on `htcondor2` and `classad2`."""

from wmcore_lite.shim.legacy.install import modules_installed
from wmcore_lite.shim.legacy.real_package import is_installed as real_package_is_installed

__all__ = ["modules_installed", "real_package_is_installed"]
