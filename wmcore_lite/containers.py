"""How Apptainer is asked to run a payload. The shim's starter and the batch systems' wrapper share this."""

import shutil

ENGINES = ("apptainer", "singularity")
# The payload gets its own folder and the site's usual mounts, but not the home folder, as under HTCondor.
EXEC = ("--silent", "exec", "--no-home")
# Root inside a container or a virtual machine often lacks some capability that Apptainer would ask for.
AS_ROOT = "--userns"
WITH_GPUS = "--nv"
NO_ENGINE = "its container_image needs Apptainer, which is not on PATH"


def find_engine() -> str | None:
    return next(filter(None, map(shutil.which, ENGINES)), None)
