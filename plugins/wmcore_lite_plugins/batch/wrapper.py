"""The POSIX script that a batch job runs: it stages files as HTCondor does, and leaves a record of the run."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from wmcore_lite.plugin import Submission
from wmcore_lite_plugins.batch.dialect import JobVariables

# The payload starts only once its start is on record, so a job that has no record has surely not run.
_FUNCTIONS = r"""
record() {
  printf '%s\n' "batch_id=$batch_id" "queue=$queue" "cores=$WMLITE_CORES" "$@" >"$records/.$token" &&
    mv -f "$records/.$token" "$records/$token"
}
finish() {
  cd / && rm -rf "$scratch"
  record "$@"
  # Grid Engine would run a job again for 99, and keep it for 100.
  case $1 in exit=99 | exit=100 | fault=*) exit 1 ;; esac
  exit "${1#exit=}"
}
begin() {
  token=$1 folder=$3 scratch=
  export WMLITE_JOB_ID="$2"
  record || exit 1
  { : >"$folder/$4" && : >"$folder/$5"; } 2>/dev/null || finish "fault=its folder cannot be written on the node"
  exec >"$folder/$4" 2>"$folder/$5" </dev/null
  scratch=$(mktemp -d "${TMPDIR:-/tmp}/wmlite.XXXXXX") && mkdir "$scratch/work" "$scratch/given" &&
    cd "$scratch/work" || finish "fault=the node has no scratch space"
  trap 'cd / && rm -rf "$scratch"; trap - TERM; kill -TERM $$' TERM
}
fetch() {
  for file; do
    case $file in */) file=$file. ;; esac
    cp -RL "$file" . || finish "fault=an input file cannot be read on the node"
  done
}
run() {
  for file in * .[!.]*; do : >"$scratch/given/$file"; done
  "$@"
  code=$?
}
deliver() {
  if [ $# = 0 ]; then
    for file in * .[!.]*; do
      if [ -f "$file" ] && [ ! -e "$scratch/given/$file" ]; then set -- "$@" "$file"; fi
    done
  fi
  for file; do
    cp -RL "./$file" "$folder/" || [ "$code" != 0 ] || finish "fault=it exited with code 0, but lacks an output"
  done
  finish "exit=$code"
}
"""


def script(tasks: Sequence[str], variables: JobVariables, records: Path, sites: Mapping[str, str]) -> str:
    """`sites` is by queue, for those whose site has another name."""
    array = len(tasks) > 1
    renamed = "".join(f"{shlex.quote(queue)}) WMLITE_SITE={shlex.quote(site)} ;; " for queue, site in sites.items())
    cases = "".join(f"{index})\n{task};;\n" for index, task in enumerate(tasks, variables.first_index))
    return (
        "#!/bin/sh\n"
        f"records={shlex.quote(str(records))}\n"
        f'batch_id="{variables.task_id if array else variables.job_id}" queue="{variables.queue}"\n'
        f'export WMLITE_SITE="$queue" WMLITE_CORES="{variables.cores}"\n'
        f"case $queue in {renamed}esac\n"
        f"{_FUNCTIONS}"
    ) + (f'case "{variables.index}" in\n{cases}esac\nexit 1\n' if array else tasks[0])


def task(submission: Submission) -> str:
    payload, job = submission.payload, submission.job
    executable = str(payload.executable)
    lines = [["begin", submission.token, str(job.id), str(payload.folder), payload.stdout, payload.stderr]]
    inputs = [*payload.input_files, *([executable] if job.transfer_executable else [])]
    if inputs:
        lines.append(["fetch", *inputs])
    if job.transfer_executable:
        executable = "./" + executable.rpartition("/")[2]
        lines.append(["chmod", "+x", executable])
    # The inner shell takes the path as $0, since env would take one with `=` in it for a variable.
    variables = [f"{name}={value}" for name, value in payload.environment.items()]
    launcher = ["env", *variables, "/bin/sh", "-c", 'exec "$0" "$@"'] if variables else []
    lines += [["run", *launcher, executable, *payload.arguments], ["deliver", *payload.output_files]]
    return "".join(shlex.join(line) + "\n" for line in lines)
