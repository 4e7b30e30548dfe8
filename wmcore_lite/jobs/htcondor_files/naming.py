"""Names for the jobs of queue statements. A job is known by its name, so that must outlast a change to the others."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator

from wmcore_lite.jobs.htcondor_files.descriptions import QueueStatement

LONGEST_ITEM = 80


def job_names(prefix: str, queue_statements: Iterable[QueueStatement]) -> Iterator[str]:
    """A job of an item is named after that, and not after its place in a list which may grow. Others are numbered."""
    seen = Counter[str]()
    for _, submission in queue_statements:
        for item in submission.queued.items:
            label = _label(",".join(item.values()))
            for _ in range(submission.queued.jobs_per_item):
                number = seen[label]
                seen[label] += 1
                if not label:
                    yield f"{prefix}.{number}"
                else:
                    yield f"{prefix}.{label}#{number + 1}" if number else f"{prefix}.{label}"


def _label(item: str) -> str:
    """An item that is too long for a name, or has what a name cannot, is told apart by its digest."""
    plain = "".join(character for character in item[:LONGEST_ITEM] if character.isprintable() and character not in "$#")
    if plain == item:
        return item
    return f"{plain}~{hashlib.blake2b(item.encode(errors='replace'), digest_size=6).hexdigest()}"
