"""What a job needs of a backend, beyond what every plugin does."""

from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.submit_commands import HARMLESS
from wmcore_lite.parameters.patterns import is_pattern
from wmcore_lite.plugin import ATTRIBUTES, CONTAINERS, OUTPUT_PATTERNS, Plugin

_HINTS = {
    CONTAINERS: ", which needs Apptainer on PATH for that",
    **dict.fromkeys(("arguments", "environment"), " with a $$( in it, which only HTCondor fills in"),
    **dict.fromkeys(("request_cpus", "request_memory", "request_disk", "request_gpus"), " as an expression"),
    **dict.fromkeys(("on_exit_remove", "on_exit_hold"), "; without it, the agent retries a failed job by max_retries"),
}


def needs_any(job: Job) -> bool:
    """A quick test, which most jobs fail."""
    return bool(job.submit_commands or job.container_image or job.attributes or job.output_files)


def unsupported(job: Job, plugin: Plugin) -> list[str]:
    needed = list(job.submit_commands)
    if needed and job.extra_requirements:  # It came from a submit file, whose author expects it to hold.
        needed.append("requirements")
    if job.container_image:
        needed.append(CONTAINERS)
    if job.attributes:
        needed.append(ATTRIBUTES)
    if job.output_files and any(map(is_pattern, job.output_files)):
        needed.append(OUTPUT_PATTERNS)
    return [feature for feature in needed if not plugin.supports(feature)]


def is_harmless(feature: str) -> bool:
    """Whether the job's result is the same without it."""
    return feature in (ATTRIBUTES, "requirements") or feature in HARMLESS


def lack_in_words(feature: str, backend: str) -> str:
    return f"is not supported by the backend {backend}{_HINTS.get(feature, '')}"


def lacking(job: Job, plugin: Plugin) -> str | None:
    """The first thing that the job cannot do without, and that the plugin lacks."""
    for feature in unsupported(job, plugin):
        if not is_harmless(feature):
            return feature
    return None
