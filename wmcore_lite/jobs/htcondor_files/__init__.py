"""Submit files, job sets and DAGs as jobs. Each is turned into job dicts, which are then checked like any other."""

from collections.abc import Iterator

from wmcore_lite import older_htcondor
from wmcore_lite.jobs.entries import Item, Refusal
from wmcore_lite.jobs.parsing import JobParser


def read_file(name: str, parser: JobParser, workflow: str | None) -> Iterator[Item]:
    """A file that cannot be read to its end gives one refusal, and no job."""
    older_htcondor.load()  # Before the modules that use the bindings.
    from wmcore_lite.jobs.htcondor_files import dag_files, job_sets, submit_files
    from wmcore_lite.jobs.htcondor_files.text import BadFileError

    readers = {"dag": ("DAG", dag_files.read), "set": ("job set", job_sets.read)}
    kind, read = readers.get(name.lower().rpartition(".")[2], ("submit file", submit_files.read))
    try:
        yield from read(name, parser, workflow)
    except BadFileError as error:
        yield Refusal(error.file, error.line, None, kind, error.problem)
