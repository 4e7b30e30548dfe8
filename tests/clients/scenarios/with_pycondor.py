"""A DAG of three squares and a join, which fails at its first try."""

import subprocess
from pathlib import Path

from pycondor import Dagman, Job


def script(name, body):
    path = Path(name).absolute()
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


common = {"submit": "submit", "log": "logs", "output": "logs", "error": "logs", "dag": Dagman("squares", "submit")}
square = Job("square", script("square.sh", "echo $(($1 * $1)) >$1.square"), arguments=["3", "4", "5"], **common)
join = Job("join", script("join.sh", "echo >>tries; [ $(wc -l <tries) = 2 ] && cat *.square >all"), **common)
join.add_arg("once", retry=1)
join.add_parent(square)
common["dag"].build_submit(fancyname=False)
subprocess.run(["condor_wait", "-wait", "200", "submit/squares.submit.dagman.log"], check=True)
print("result:", *Path("all").read_text().split(), "after", len(Path("tries").read_text()), "tries")
