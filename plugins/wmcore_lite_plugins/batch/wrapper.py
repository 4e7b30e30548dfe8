"""The POSIX script that a batch job runs: it stages files as HTCondor does, and leaves a record of the run."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from wmcore_lite_plugins.batch.dialect import JobVariables

# The script's exit status when a fault of the site keeps it from its work, or from saying so in its record.
CANNOT_RECORD = 121

# The payload starts only once its start is on record, so a job that has no record has surely not run.
_FUNCTIONS = r"""
# In KB: what they hold together now, or the most that one of them has held. The watcher's own tools hold little.
memory_of_descendants='
  $1 == "Pid:" { pid = $2 } $1 == "PPid:" { parent[pid] = $2 }
  $1 == "VmHWM:" { peak[pid] = $2 } $1 == "VmRSS:" { held[pid] = $2 }
  END {
    for (pid in held) {
      for (above = parent[pid]; above > 1 && above != root && depth[pid]++ < 100;) above = parent[above]
      if (above == root) { sum += held[pid]; if (peak[pid] > most) most = peak[pid] }
    }
    print (sum > most ? sum : most) + 0
  }'
record() {
  printf '%s\n' "batch_id=$batch_id" "queue=$queue" "cores=$WMLITE_CORES" $used "$@" >"$records/.$token" &&
    mv -f "$records/.$token" "$records/$token" || { rm -f "$records/.$token"; false; }
}
tidy() {
  cd / && [ -n "$scratch" ] && { rm -rf "$scratch" || { chmod -R u+rwx "$scratch" && rm -rf "$scratch"; }; } 2>/dev/null
}
site_fault() {
  tidy
  record "fault=$1"
  exit $cannot_record
}
begin() {
  token=$1 folder=$3 errors=$5 scratch= lacks= listed= used= watcher=
  read began _ </proc/uptime
  export WMLITE_JOB_ID="$2"
  record || exit $cannot_record
  # Whatever the payload makes of the signal, a job that was stopped leaves no exit code.
  trap 'measure; record; tidy; trap - TERM; kill -TERM $$' TERM
  { [ -d "$folder" ] && true >"$4" && true >"$5"; } 2>/dev/null || site_fault "its folder cannot be written on the node"
  exec >>"$4" 2>>"$5" </dev/null
  [ -d "${TMPDIR:-}" ] || TMPDIR=/tmp
  scratch=$(mktemp -d "$TMPDIR/wmlite.XXXXXX") && mkdir "$scratch/work" "$scratch/given" "$scratch/tmp" &&
    cd "$scratch/work" || site_fault "the node has no scratch space"
  export TMPDIR="$scratch/tmp" TMP="$scratch/tmp" TEMP="$scratch/tmp"
  for name in OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS NUMEXPR_NUM_THREADS GOMAXPROCS ROOT_MAX_THREADS; do
    eval "export $name=\"\${$name:-\$WMLITE_CORES}\""
  done
}
fetch() {
  for file; do
    case $file in */) file=$file. ;; esac
    cp -fRL "$file" . || site_fault "its input $file cannot be copied to the node's scratch space"
    [ ! -d "$file" ] || find . -type d ! -perm -200 -exec chmod u+w {} +
  done
}
read_from() {
  [ -r "$1" ] || site_fault "its standard input $1 cannot be read on the node"
  exec <"$1"
}
in_place() {
  cd "$folder" || site_fault "its folder cannot be entered on the node"
  listed=yes
}
use_proxy() {
  fetch "$1"
  export X509_USER_PROXY="$PWD/${1##*/}"
  chmod 600 "$X509_USER_PROXY"
}
note_inputs() {
  for file in * .[!.]*; do
    [ ! -e "$file" ] || touch -r "./$file" "$scratch/given/$file"
  done
  # The clock of the files must tick, or a quick change to an input would not show.
  true >"$scratch/fetched"
  until [ "$scratch/now" -nt "$scratch/fetched" ]; do touch "$scratch/now" || break; done
}
watch_memory() {
  most=0 looks=0
  while sleep $((looks < 20 ? 0 : looks < 80 ? 2 : 15)).2 || sleep 1; do
    [ -d "$scratch" ] && kill -0 $$ || return
    looks=$((looks + 1))
    now=$(grep -sE '^(Pid|PPid|VmHWM|VmRSS):' /proc/[0-9]*/status -h | awk -v root=$$ "$memory_of_descendants")
    [ "${now:-0}" -gt "$most" ] || continue
    most=$now
    echo "$most" >"$scratch/kb.new" && mv "$scratch/kb.new" "$scratch/kb"
  done
}
measure() {
  [ -n "$watcher" ] || return 0
  times >"$scratch/times"
  kill "$watcher"
  watcher= kb= user= system=
  read ended _ </proc/uptime
  { read _ && read user system; } <"$scratch/times"
  read kb <"$scratch/kb"
  used="began=$began ended=$ended user=$user system=$system kb=$kb"
} 2>/dev/null
run() {
  watch_memory </dev/null >/dev/null 2>&1 &
  watcher=$!
  "$@"
  code=$?
  measure
  # A scheduler may signal a job's processes one by one, and this script after the payload.
  sleep 1 || sleep 1
}
run_after_prologue() {
  run bash -l -c "$prologue" bash "$PATH" "$PWD" "$scratch/prepared" "$@"
  [ -e "$scratch/prepared" ] || site_fault "the backend's prologue has failed: $(tail -n 1 "$errors" | cut -c 1-200)"
}
is_new() {
  [ -e "$1" ] && { [ ! -e "$2" ] || [ "$1" -nt "$2" ] || [ "$1" -ot "$2" ]; }
}
remap() {
  false
}
store() {
  remap "${1##*/}" || remap "${1#./}" || target=$folder/
  for _ in 1 2 3 4 5 6; do
    cp -fRL "$1" "$target" && return
    find -L "$1" ! -type d -exec cat {} + >/dev/null || return
    [ "$code" = 0 ] || return 0
    sleep 5
  done
  site_fault "its output cannot be stored in its folder, whose disk may be full"
}
store_matches() {
  pattern=$1 listed=yes matched=
  shift
  for file; do
    if is_new "$file" "$scratch/given/$file"; then
      matched=yes
      store "$file" || lacks=${lacks:-$file}
    fi
  done
  [ -n "$matched" ] || lacks=${lacks:-$pattern}
}
deliver() {
  if [ $# = 0 ] && [ -z "$listed" ]; then
    for file in * .[!.]*; do
      if [ -f "./$file" ] && is_new "./$file" "$scratch/given/$file"; then set -- "$@" "$file"; fi
    done
  fi
  for file; do
    case $file in */) source=./$file. ;; *) source=./$file ;; esac
    store "$source" || lacks=${lacks:-$file}
  done
  tidy
  if [ "$code" != 0 ]; then
    record "exit=$code" || exit $cannot_record
  elif [ -n "$lacks" ]; then
    record exit=0 "lacks=$lacks"
    exit 1
  else
    record exit=0
  fi
  # Grid Engine would run a job again for 99, and keep it for 100.
  case $code in 99 | 100 | "$cannot_record") exit 1 ;; esac
  exit "$code"
}
"""

# For a login shell, which is where a cluster defines `module`. Its arguments are those of `run_after_prologue`.
_AROUND_PROLOGUE = """PATH=$1:$PATH wmlite_folder=$2 wmlite_mark=$3
shift 3
wmlite_command=("$@")
cd "$wmlite_folder" || exit
trap exit ERR
{}
trap - ERR
cd "$wmlite_folder" && : >"$wmlite_mark" && exec "${{wmlite_command[@]}}"
"""


def script(
    tasks: Sequence[str],
    variables: JobVariables,
    records: Path,
    sites: Mapping[str, str],
    prologue: str | Sequence[str] = (),
) -> str:
    """The script of one job, or of an array. `sites` is by queue, for those whose site has another name."""
    batch_id = variables.job_id
    work = tasks[0]
    if len(tasks) > 1:
        batch_id = variables.task_id
        cases = "".join(f"{index})\n{task};;\n" for index, task in enumerate(tasks, variables.first_index))
        work = f'case "{variables.index}" in\n{cases}esac\nexit 1\n'
    renamed = "".join(f"{shlex.quote(queue)}) WMLITE_SITE={shlex.quote(site)} ;; " for queue, site in sites.items())
    if prologue:
        lines = prologue if isinstance(prologue, str) else "\n".join(prologue)
        work = f"prologue={shlex.quote(_AROUND_PROLOGUE.format(lines))}\n{work}"
    return (
        "#!/bin/sh\n"
        f"records={shlex.quote(str(records))} cannot_record={CANNOT_RECORD}\n"
        f'batch_id="{batch_id}" queue="{variables.queue}"\n'
        f'export WMLITE_SITE="$queue" WMLITE_CORES="{variables.cores}"\n'
        f"case $queue in {renamed}esac\n"
        f"{_FUNCTIONS}{work}"
    )
