"""The typed job. Encoded, it is a job dict with WMAgent's keys."""

import hashlib
from typing import Annotated, Any

import msgspec
from msgspec import field

from wmcore_lite.jobs.memo import remembered

MAX_TASK_PRIORITY = 200
OFFSET_PATTERN = "^[0-9a-f]{24}$"
_FINGERPRINT_BYTES = 12
# The id of a job that was given none, until it is stored.
NO_ID = 0

# Keys that describe an attempt and not the job, so they may differ when the same job comes back.
ATTEMPT_KEYS = frozenset(
    ("jobid", "runjob_id", "gridid", "bulkid", "status", "globalState", "status_time", "location", "siteName", "custom")
) | {"state", "exit_code", "error_code", "reason", "plugin", "site_cms_name", "fwjr"}


@remembered
def fold_key(key: str) -> str:
    return key.strip().replace("_", "").lower()


_FOLDED_ATTEMPT_KEYS = frozenset(map(fold_key, ATTEMPT_KEYS))
# Up to format 3 these were unknown keys, so a store may have them in `Job.other`.
_LATER_KEYS = (
    *("gpus", "container_image", "inherited_environment", "after", "parent_outputs", "pre", "post"),
    *("max_retries", "never_retry", "attributes", "submit_commands"),
)
_FOLDED_LATER_KEYS = frozenset(map(fold_key, _LATER_KEYS))


class GpuNeeds(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a job needs of a GPU."""

    memory_mb: int | None = field(name="GPUMemoryMB", default=None)
    capabilities: tuple[str, ...] = field(name="CUDACapabilities", default=())
    runtime: str | None = field(name="CUDARuntime", default=None)


class Job(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One validated job, as it was given. Each field is stored under WMAgent's key for it."""

    id: int = NO_ID
    name: str | None = None
    retry_count: int = 0
    workflow: str | None = field(name="request_name", default=None)
    task: str | None = field(name="task_name", default=None)
    task_id: int | None = None
    task_type: str = "Processing"
    task_priority: int | None = field(name="taskPriority", default=None)
    workflow_priority: int = field(name="wf_priority", default=0)
    request_type: str | None = field(name="requestType", default=None)
    campaign: str | None = field(name="campaignName", default=None)
    physics_task_type: str | None = field(name="physicsTaskType", default=None)
    activity: str | None = None

    possible_sites: tuple[str, ...] | None = field(name="possibleSites", default=None)
    potential_sites: tuple[str, ...] = field(name="potentialSites", default=())
    allow_opportunistic: bool = field(name="allowOpportunistic", default=False)
    input_dataset: str | None = field(name="inputDataset", default=None)
    input_locations: tuple[str, ...] = field(name="inputDatasetLocations", default=())
    input_pileups: tuple[str, ...] = field(name="inputPileup", default=())

    cores: int = field(name="numberOfCores", default=1)
    min_cores: int | None = field(name="minCores", default=None)
    max_cores: int | None = field(name="maxCores", default=None)
    resizable: bool = field(name="resizeJob", default=False)
    memory_mb: int | None = field(name="estimatedMemoryUsage", default=None)
    extra_memory_mb: int | None = field(name="extraMemoryPerCore", default=None)
    seconds: int | None = field(name="estimatedJobTime", default=None)
    disk_kb: int | None = field(name="estimatedDiskUsage", default=None)

    scram_archs: tuple[str, ...] = field(name="scramArch", default=())
    releases: tuple[str, ...] = field(name="swVersion", default=())
    gpu: str = field(name="requiresGPU", default="forbidden")
    gpus: int | None = None
    gpu_needs: GpuNeeds | None = field(name="gpuRequirements", default=None)
    extra_requirements: str | None = field(name="jobExtraMatchRequirements", default=None)
    proxy_path: str | None = field(name="proxyPath", default=None)

    executable: str | None = None
    transfer_executable: bool = True
    arguments: tuple[str, ...] = ()
    environment: dict[str, str] = {}
    input_files: tuple[str, ...] = ()
    output_files: tuple[str, ...] = ()
    cache_dir: str | None = None
    sandbox: str | None = None
    package_dir: str | None = field(name="packageDir", default=None)
    container_image: str | None = None
    # What `getenv` took from whoever added the job. It is no part of the fingerprint, since no two shells are alike.
    inherited_environment: dict[str, str] = {}

    after: tuple[str, ...] = ()
    parent_outputs: tuple[str, ...] = ()
    pre: tuple[str, ...] = ()
    post: tuple[str, ...] = ()
    max_retries: int | None = None
    never_retry: tuple[int, ...] = ()
    attributes: dict[str, str] = {}  # As ClassAd expressions.
    submit_commands: dict[str, str] = {}

    # Set under WMAgent alone, and not keys of a job dict.
    microarchitecture: int = 0  # The level that its releases need.
    adopted: bool = False  # It was read back from a batch job, and lacks what another submit would need.

    other: dict[str, Any] = {}
    # Only a job that was translated from WMCore's keys has one. See `with_fingerprint_of`.
    fingerprint_offset: Annotated[str, msgspec.Meta(pattern=OFFSET_PATTERN)] | None = None

    @property
    def home_sites(self) -> tuple[str, ...]:
        return self.potential_sites or self.possible_sites or ()

    def as_dict(self) -> dict[str, Any]:
        job_dict: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        other: dict[str, Any] = job_dict.pop("other", {})
        if any(fold_key(key) in ("jobtype", "tasktype") for key in other):
            # Even the default is stated, or WMCore's keys would decide the type when the dict comes back.
            job_dict["task_type"] = self.task_type
        return other | {"retry_count": 0} | job_dict

    def fingerprint(self) -> bytes:
        """Equal for the same job, however it was spelled. Stores keep it, so the recipe is part of their format."""
        digest = self._digest()
        if self.fingerprint_offset is None:
            return digest
        return _xor(digest, bytes.fromhex(self.fingerprint_offset))

    def is_known_as(self, stored: "Job") -> bool:
        """Whether `stored` is this job, as kept by a release to which some of its keys were unknown."""
        unread = {key for key in stored.other if fold_key(key) in _FOLDED_LATER_KEYS}
        if not unread:
            return False
        other = {key: value for key, value in stored.other.items() if key not in unread}
        blank = Job()
        without_them = msgspec.structs.replace(self, **{key: getattr(blank, key) for key in _LATER_KEYS})
        return without_them._digest() == msgspec.structs.replace(stored, other=other)._digest()

    def with_fingerprint_of(self, twin: "Job") -> "Job":
        """This job, made to count as the same job as `twin`.

        Stores hold fingerprints of dicts whose WMCore keys were not translated, and such a dict must still be
        recognised. We keep the difference between the two digests, and not the twin's fingerprint itself, so that any
        change to a stored job still changes its fingerprint.
        """
        offset = _xor(self._digest(), twin.fingerprint())
        if not any(offset):
            return msgspec.structs.replace(self, fingerprint_offset=None)
        return msgspec.structs.replace(self, fingerprint_offset=offset.hex())

    def _digest(self) -> bytes:
        job = self
        if self.inherited_environment:
            job = msgspec.structs.replace(job, inherited_environment={})
        if self.other or self.fingerprint_offset:
            folded = ((fold_key(key), self.other[key]) for key in sorted(self.other))
            lasting = {key: value for key, value in folded if key not in _FOLDED_ATTEMPT_KEYS}
            job = msgspec.structs.replace(job, other=lasting, fingerprint_offset=None)
        encoded = msgspec.json.encode(job, order="sorted")
        return hashlib.blake2b(encoded, digest_size=_FINGERPRINT_BYTES).digest()


def _xor(left: bytes, right: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(left, right, strict=True))
