"""Real Apptainer, and a tiny image for it."""

import functools
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]
ANALYSIS = ROOT / "etc" / "analysis"


@functools.cache
def apptainer_bin():
    return subprocess.run(
        [ROOT / "tests/pools/apptainer", "bin"], capture_output=True, text=True, check=True
    ).stdout.strip()


def make_image(folder, *programs):
    """The example's image, as a folder, with these programs of BusyBox too."""
    shutil.copy(ANALYSIS / "make-image.sh", folder)
    subprocess.run([folder / "make-image.sh"], check=True)
    for program in programs:
        (folder / "image/bin" / program).symlink_to("busybox")
    return folder / "image"
