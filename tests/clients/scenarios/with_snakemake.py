"""Two squares and a join, with no shared file system, so that every file is transferred."""

import subprocess
import sys
from pathlib import Path

RULES = """
rule join:
    input: expand("squares/{number}", number=[2, 3])
    output: "results/all"
    shell: "cat {input} > {output}"

rule square:
    output: "squares/{number}"
    shell: "echo $(({wildcards.number} ** 2)) > {output}"
"""

Path("Snakefile").write_text(RULES)
Path("start.sh").write_text(f'#!/bin/sh\nexec {sys.executable} -m snakemake "$@"\n')
Path("start.sh").chmod(0o755)
options = ["--executor=htcondor", "--jobs=2", "--shared-fs-usage=none", "--seconds-between-status-checks=1"]
resources = ["job_wrapper='start.sh'", "getenv=True", "request_memory='500MB'", "request_disk='10MB'"]
subprocess.run(["snakemake", *options, "--default-resources", *resources], check=True)
print("result:", *Path("results/all").read_text().split())
