"""What a job runs, and with which files."""

import msgspec
from msgspec.structs import replace

from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.submit_commands import REMAPS
from wmcore_lite.parameters import patterns, quoting
from wmcore_lite.parameters.options import SubmitOptions
from wmcore_lite.submit_language.quoting import remaps as remaps_in

NO_EXECUTABLE = "/bin/false"


class Payload(msgspec.Struct, frozen=True, gc=False):
    """The program that one attempt runs, with its arguments, environment and files.

    `folder` receives `stdout`, `stderr` and `output_files`. It is None where nothing will be written.
    A plugin meets `stdin`, `remaps` and streams in other folders only if it supports those submit commands.
    """

    executable: str | None
    arguments: tuple[str, ...]
    environment: dict[str, str]
    input_files: tuple[str, ...]
    output_files: tuple[str, ...]
    folder: str | None
    stdout: str
    stderr: str
    proxy: str | None = None
    stdin: str | None = None
    remaps: dict[str, str] = {}  # By an output's name, the path that it is stored at.


def log_names(job_id: int, attempt_number: int) -> tuple[str, str]:
    """Jobs may share a folder, and a retry must not overwrite the evidence."""
    return f"job.{job_id}.{attempt_number}.out", f"job.{job_id}.{attempt_number}.err"


def streams_of(job: Job, attempt_number: int) -> tuple[str, str]:
    """Where standard output and standard error go, from the job's folder."""
    stdout, stderr = log_names(job.id, attempt_number)
    return job.submit_commands.get("output", stdout), job.submit_commands.get("error", stderr)


def payload_of(job: Job, options: SubmitOptions, folder: str | None, attempt_number: int) -> Payload:
    arguments, inputs, outputs = job.arguments, job.input_files, job.output_files
    if job.sandbox:
        # WMAgent's wrapper script expects exactly these.
        arguments = (job.sandbox.rpartition("/")[2], str(job.id), str(job.retry_count))
        wrapper_inputs = [job.sandbox]
        if job.package_dir:
            wrapper_inputs.append(f"{job.package_dir}/JobPackage.pkl")
        if options.unpacker:
            wrapper_inputs.append(options.unpacker)
        inputs = (*wrapper_inputs, *inputs)
        outputs = (f"Report.{job.retry_count}.pkl", "wmagentJob.log", *outputs)
    executable = job.executable or options.executable
    stdout, stderr = streams_of(job, attempt_number)
    proxy = job.proxy_path or options.proxy
    environment = job.environment
    if job.inherited_environment:
        environment = job.inherited_environment | environment
    stdin = job.submit_commands.get("input")
    remaps = remaps_in(job.submit_commands[REMAPS].strip('"')) if REMAPS in job.submit_commands else {}
    return Payload(executable, arguments, environment, inputs, outputs, folder, stdout, stderr, proxy, stdin, remaps)


# HTCondor fills these in from the slot that the job is matched to.
_SLOT_VARIABLES = "WMLITE_SITE='$$(GLIDEIN_CMSSite:unknown)' WMLITE_CORES=$$([MY.RequestCpus])"


def payload_parameters(job: Job, payload: Payload) -> dict[str, str]:
    if payload.output_files and any(map(patterns.is_pattern, payload.output_files)):
        job, payload = _gathering_matches(job, payload)
    variables = "".join(f" {name}={quoting.token(value)}" for name, value in payload.environment.items())
    if job.container_image:  # Apptainer would otherwise take each value for a piece of shell.
        variables += " APPTAINER_NO_EVAL=1 SINGULARITY_NO_EVAL=1"
    parameters = {
        "executable": quoting.plain(payload.executable or NO_EXECUTABLE),
        "transfer_executable": quoting.literal(job.transfer_executable),
        "environment": f'"WMLITE_JOB_ID={job.id} {_SLOT_VARIABLES}{variables}"',
        "output": payload.stdout,
        "error": payload.stderr,
    }
    if payload.arguments:
        parameters["arguments"] = '"' + " ".join(map(quoting.token, payload.arguments)) + '"'
    if payload.folder:
        parameters["initialdir"] = quoting.plain(payload.folder)
    if payload.input_files:
        parameters["transfer_input_files"] = quoting.plain(",".join(payload.input_files))
    if payload.output_files:
        parameters["transfer_output_files"] = quoting.plain(",".join(payload.output_files))
    return parameters


def _gathering_matches(job: Job, payload: Payload) -> tuple[Job, Payload]:
    """The same job, run by a shell that gathers the outputs which match its patterns."""
    executable = payload.executable or NO_EXECUTABLE
    inputs = payload.input_files
    if job.transfer_executable:
        inputs = (*inputs, executable)
        executable = "./" + executable.rpartition("/")[2]
    named = [name for name in payload.output_files if not patterns.is_pattern(name)]
    wild = [name for name in payload.output_files if patterns.is_pattern(name)]
    folders = [patterns.folder_of_matches(number, pattern) + "/" for number, pattern in enumerate(wild, 1)]
    line = patterns.gathering_line(wild, executable, is_transferred=job.transfer_executable)
    wrapped = replace(
        payload,
        executable="/bin/sh",
        arguments=("-c", line, "sh", *payload.arguments),
        input_files=inputs,
        output_files=(*named, *folders),
    )
    return replace(job, transfer_executable=False), wrapped
