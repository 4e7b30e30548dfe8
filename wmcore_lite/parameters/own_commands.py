"""What a job asks of HTCondor in HTCondor's own words: its container, its attributes and its submit commands."""

from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.submit_commands import TRANSFER
from wmcore_lite.parameters import quoting
from wmcore_lite.parameters.patterns import is_pattern


def with_own_commands(description: dict[str, str], job: Job) -> dict[str, str]:
    """They outrank what the agent would have said."""
    own = {command: quoting.with_match_macros(value) for command, value in job.submit_commands.items()}
    own |= {f"My.{name}": quoting.plain(value) for name, value in job.attributes.items()}
    if "job_machine_attrs" in own:
        own["job_machine_attrs"] += f",{description['job_machine_attrs']}"
    if job.container_image:
        own = _container(job.container_image) | own
    if own.get(TRANSFER) == "IF_NEEDED" and any(map(is_pattern, job.output_files)):
        own[TRANSFER] = "YES"
    merged = description | own
    if own.get(TRANSFER) == "NO":
        del merged["when_to_transfer_output"]
    return merged


def _container(image: str) -> dict[str, str]:
    commands = {"universe": "container", "container_image": quoting.plain(image)}
    if "://" not in image and not image.endswith(".sif"):
        # An unpacked image is thousands of files, and lies on a file system that the workers mount.
        commands["transfer_container"] = "false"
    return commands
