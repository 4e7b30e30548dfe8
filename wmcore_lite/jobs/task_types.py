"""What WMAgent knows of each task type."""

PRIORITIES = {
    "Harvesting": 5,
    "Merge": 4,
    "Skim": 3,
    "LogCollect": 2,
    "Cleanup": 1,
    "Processing": 0,
    "Production": 0,
    "Express": 0,
    "Repack": 0,
}
USES_IO_SLOT = ("Merge", "Cleanup", "LogCollect")
OUTLIVE_THEIR_WORKFLOW = ("Cleanup", "LogCollect")

_BY_FOLDED = {name.casefold(): name for name in PRIORITIES}


def canonical(name: str) -> str:
    return _BY_FOLDED.get(name.casefold(), name)
