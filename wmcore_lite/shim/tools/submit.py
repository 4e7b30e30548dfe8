"""condor_submit."""

import re
import sys
from pathlib import Path
from typing import Any

import htcondor2

from wmcore_lite.shim.bindings import patching
from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.records import NewCluster, Reservation
from wmcore_lite.shim.submit import file_clusters, job_ads
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.submit_options import USAGE, Request, parse_request
from wmcore_lite.submit_language import submit_file
from wmcore_lite.submit_language.keywords import is_command
from wmcore_lite.submit_language.submission import Submission
from wmcore_lite.submit_language.submit_file import Statement, SubmitFileError

_BAD_DESCRIPTION = "Failed to create job ad, errmsg=Submit:-1:"


def main(arguments: list[str]) -> int:
    request = parse_request(arguments)
    if request.wants_help:
        print(USAGE, file=sys.stderr)
        return 0
    try:
        _submit(request)
    except SubmitFileError as error:
        problem = f"on Line {error.line} of submit file: {error.problem}"
        raise _refusal(f"{problem}\n\nERROR: Failed to parse command file (line {error.line}).") from None
    except htcondor2.HTCondorException as error:
        raise ToolError(f"ERROR: {str(error).removeprefix(_BAD_DESCRIPTION).rstrip()}") from None
    return 0


def _refusal(problem: str) -> ToolError:
    return ToolError(f"\nERROR: {problem}")


def _submit(request: Request) -> None:
    text = _read(request)
    if request.style == "progress":
        print("Dry-Run job(s)" if request.dry_run else "Submitting job(s)", end="", flush=True)
    statements = _statements(text, request)
    clusters = file_clusters.clusters_of(statements)
    _check(clusters, request)
    new_clusters = []
    if request.dry_run:
        new_clusters = _dry_run(clusters, request, request.dry_run)
    elif clusters:
        new_clusters = _queue(clusters, statements[0].description, request)
    _report(new_clusters, request)
    if not clusters:
        print(f'\nWARNING: "{request.file}" has only empty "queue" commands -- no jobs queued', file=sys.stderr)
    elif request.warns_of_unused:
        _warn_of_unused(statements[-1].description, text)


def _read(request: Request) -> str:
    if request.file is None and request.queue is not None:
        return ""
    if request.file in (None, "-"):
        return sys.stdin.read()
    try:
        return Path(str(request.file)).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise _refusal(f"Failed to open command file ({request.file}) ({error.strerror})") from None
    except UnicodeDecodeError as error:
        raise _refusal(f"Failed to read command file ({request.file}) ({error})") from None


def _statements(text: str, request: Request) -> list[Statement]:
    last_line = len(text.splitlines())
    if request.queue is not None and submit_file.has_queue_statement(text):
        raise SubmitFileError(last_line, "-queue argument conflicts with queue statement in submit file")
    if request.queue is not None:
        text += f"\nqueue {request.queue}"
    before = request.assignments
    if request.file not in (None, "-"):
        name = " ".join(str(request.file).splitlines()).replace("$", "$(DOLLAR)")
        before = [f"SUBMIT_FILE = {name}", f"MY.JobSubmitFile = {ads.literal(name)}", *before]
    statements = list(submit_file.statements(text, before, request.appended))
    if not statements:
        raise SubmitFileError(last_line, "no queue statement")
    for statement in statements:
        statement.description.setSubmitMethod(htcondor2.SubmitMethod.CondorSubmit, allow_reserved_values=True)
    return statements


def _check(clusters: list[list[Submission]], request: Request) -> None:
    if request.single_cluster and len(clusters) > 1:
        raise _refusal("Number of submitted clusters would exceed 1 and -single-cluster was specified")
    if request.max_jobs and sum(part.size for parts in clusters for part in parts) > request.max_jobs:
        raise _refusal(f"Number of submitted jobs would exceed -maxjobs ({request.max_jobs})")
    for parts in clusters:
        # As HTCondor does, this looks at a cluster's first job alone.
        first = parts[0].first_job()
        ad = job_ads.build([first], Reservation(1, 0, checks_files=True), spool=False).cluster.ad
        if ads.value(ad, "TransferExecutable") is not False and request.checks_files:
            _check_executable(Path(ads.value(ad, "Cmd")), request)


def _check_executable(path: Path, request: Request) -> None:
    name = str(path).removeprefix(f"{Path.cwd()}/")
    if "$$(" in name:
        return
    if not path.is_file():
        raise _refusal(f"Executable file {name} does not exist")
    try:
        with path.open("rb") as file:
            first_line = file.readline(4096)
    except OSError as error:
        raise _refusal(f"Executable file {name} cannot be read: {error.strerror}") from None
    if not first_line:
        raise _refusal(f"Executable file {name} has zero length")
    if first_line.startswith(b"#!") and first_line.endswith(b"\r\n") and not request.allows_crlf:
        raise _refusal(f"Executable file {name} is a script with CRLF (DOS/Windows) line endings.")


def _queue(clusters: list[list[Submission]], description: Any, request: Request) -> list[NewCluster]:
    schedd = patching.connect()
    args = {"description": description, "count": 0, "itemdata": list(filter(None, clusters[0][0].queued.items))}
    new_clusters = schedd.submit_clusters(clusters, args, spool=request.spool)
    if request.spool:
        for new_cluster in new_clusters:
            schedd.spool_cluster(new_cluster.cluster.id)
    return new_clusters


def _dry_run(clusters: list[list[Submission]], request: Request, file: str) -> list[NewCluster]:
    reservations = (Reservation(number, 0, checks_files=True) for number in range(1, len(clusters) + 1))
    pairs = zip(clusters, reservations, strict=True)
    new_clusters = [job_ads.build(parts, reservation, spool=request.spool) for parts, reservation in pairs]
    text = "".join(f"{ad}\n" for new_cluster in new_clusters for ad in _job_ads(new_cluster))
    if file == "-":
        print(f"\n{text}", end="")
        return new_clusters
    try:
        Path(file).write_text(text)
    except OSError as error:
        raise _refusal(f"Failed to open file to dump ClassAds into ({error.strerror})") from None
    return new_clusters


def _job_ads(new_cluster: NewCluster) -> list[str]:
    whole_ads = [new_cluster.cluster.ad | proc_ad for proc_ad in new_cluster.proc_ads]
    return [ads.to_classad(ad.values()).printOld() for ad in whole_ads]


def _report(new_clusters: list[NewCluster], request: Request) -> None:
    if request.style == "progress":
        print("." * sum(len(each.proc_ads) for each in new_clusters if each.cluster.factory is None))
    for new_cluster in new_clusters:
        cluster, count = new_cluster.cluster.id, len(new_cluster.proc_ads)
        if request.style == "terse":
            print(f"{cluster}.0 - {cluster}.{count - 1}")
        elif request.style == "progress":
            print(f"{count} job(s) {'dry-run' if request.dry_run else 'submitted'} to cluster {cluster}.")
        else:
            for proc, ad in enumerate(_job_ads(new_cluster)):
                print(f"\n** Proc {cluster}.{proc}:", *sorted(ad.splitlines(), key=str.lower), "", sep="\n")


def _warn_of_unused(description: Any, text: str) -> None:
    everything = "\n".join([text, *(value for _, value in description.items())])
    # The names inside `$(...)` or `$F(...)`, and after `defined`.
    references = re.findall(r"\$\w*\(([^)]*)|\bdefined\s+(\w+)", everything)
    used = set(re.findall(r"[\w.]+", " ".join(map("".join, references)).lower()))
    for key, value in description.items():
        if not is_command(key) and key.lower() not in (*used, "submit_file"):
            print(f"WARNING: the line '{key} = {value}' was unused by condor_submit. Is it a typo?", file=sys.stderr)
