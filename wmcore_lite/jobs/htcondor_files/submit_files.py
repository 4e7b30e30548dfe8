"""A submit file as jobs: one task, named after the file."""

from collections.abc import Iterator

from wmcore_lite.errors import UsageError
from wmcore_lite.jobs.entries import ActiveLimit, Item
from wmcore_lite.jobs.htcondor_files import translating
from wmcore_lite.jobs.htcondor_files.descriptions import Description
from wmcore_lite.jobs.htcondor_files.naming import job_names
from wmcore_lite.jobs.htcondor_files.queued_jobs import QueuedJob, warn
from wmcore_lite.jobs.htcondor_files.text import BadFileError, stem_of
from wmcore_lite.jobs.parsing import JobParser


def read(file: str, parser: JobParser, workflow: str | None) -> Iterator[Item]:
    try:
        description = Description.from_file(file)
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    queue_statements = description.queue_statements()
    if not queue_statements:
        raise BadFileError(file, description.text.rstrip().count("\n") + 1, "it has no queue statement")
    for warning in description.warnings():
        warn(parser, warning)
    if not any(statement.submission.size for statement in queue_statements):
        warn(parser, f"{file} queues no job")
    task = stem_of(file)
    limited: set[str] = set()
    jobs = description.jobs(queue_statements, f"{workflow}/{task}")
    for name, (line, expanded) in zip(job_names(task, queue_statements), jobs, strict=True):
        commands = translating.commands_of(expanded)
        its_workflow = workflow or translating.batch_name(commands) or task
        most = commands.get("max_materialize", "")
        if most.isdecimal() and its_workflow not in limited:
            limited.add(its_workflow)
            yield ActiveLimit(its_workflow, task, int(most))
        if "max_idle" in commands:
            warn(parser, f"{file}: max_idle has no effect; `edit --max-active` limits how many jobs are queued")
        keys = {"request_name": its_workflow, "task_name": task, "name": name}
        yield QueuedJob(description, line, commands).read(parser, keys)
