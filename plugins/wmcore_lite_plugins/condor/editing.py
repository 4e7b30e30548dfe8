"""Edits and removes queued jobs. By id where it can, since each constraint costs the schedd a scan of its queue."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from wmcore_lite.batches import batches
from wmcore_lite.parameters.settings import (
    ANY_RESOURCES,
    STEERED_ATTRIBUTES,
    Aspect,
    Settings,
    Sites,
    site_attributes,
    steered_attributes,
)
from wmcore_lite.plugin import Attempt, Edit, Removed, Unedited
from wmcore_lite_plugins.condor import ads, constraints
from wmcore_lite_plugins.condor.factories import Factories
from wmcore_lite_plugins.condor.schedd import Ad, ScheddClient

IDS_PER_CALL = 50_000
# Jobs may leave the queue between a look and the edit, which then fails whole.
MOST_TRIES = 4

ByValue = Mapping[tuple[str, str], Sequence[Attempt]]  # By an attribute's name and its new value.


class _Change(NamedTuple):
    """An edit without its attempts."""

    aspects: Aspect
    before: Settings | None
    after: Settings


def _change_of(edit: Edit) -> _Change:
    """Jobs that keep their resources get the same change, whatever those are."""
    if Aspect.RESOURCES in edit.aspects:
        return _Change(edit.aspects, edit.before, edit.settings)
    before = edit.before and replace(edit.before, resources=ANY_RESOURCES)
    return _Change(edit.aspects, before, replace(edit.settings, resources=ANY_RESOURCES))


class QueueEditor:
    """What changes and removes this agent's jobs in a schedd's queue."""

    def __init__(self, client: ScheddClient, ours: str, user: Callable[[], str]) -> None:
        self._user = user
        self._client = client
        self._ours = ours

    def edit(self, edits: Sequence[Edit], factories: Factories) -> list[Unedited]:
        """One call for each distinct value. Returns those that it missed."""
        # An edit of a job that is not in the queue sometimes fails whole, and sometimes reports success.
        missed = {attempt.token for edit in edits for attempt in edit.attempts if factories.will_make(attempt)}
        by_change: dict[_Change, list[Attempt]] = defaultdict(list)
        for edit in edits:
            by_change[_change_of(edit)] += edit.attempts
        by_value: dict[tuple[str, str], list[Attempt]] = defaultdict(list)
        for change, attempts in by_change.items():
            listed = [attempt for attempt in attempts if attempt.token not in missed]
            for name_and_value in self._new_values(change):
                by_value[name_and_value] += listed
        missed |= self._send(by_value)
        refused = self._refused(by_value, missed)
        return [*map(Unedited, missed - refused.keys()), *refused.values()]

    def _new_values(self, change: _Change) -> list[tuple[str, str]]:
        before = {}
        if change.before:
            before = steered_attributes(change.before, change.aspects, self._user)
        after = steered_attributes(change.after, change.aspects, self._user)
        return [(name, value) for name, value in after.items() if before.get(name) != value]

    def _send(self, by_value: ByValue) -> set[str]:
        """Returns the tokens of the jobs that are not in the queue."""
        missed: set[str] = set()
        listed: set[str] | None = None
        for (name, value), attempts in by_value.items():
            for batch in batches(attempts, IDS_PER_CALL):
                for _ in range(MOST_TRIES):
                    ids = [str(each.batch_id) for each in batch if listed is None or each.batch_id in listed]
                    if not ids or self._client.edit(ids, name, value):
                        break
                    listed = self._listed(itertools.chain.from_iterable(by_value.values()))
                else:
                    ids = []
                if len(ids) < len(batch):
                    edited = set(ids)
                    missed.update(attempt.token for attempt in batch if attempt.batch_id not in edited)
        return missed

    def _refused(self, by_value: ByValue, missed: set[str]) -> dict[str, Unedited]:
        """A schedd reports success for an attribute that it will not change, so one job is read back for each."""
        taken: dict[str, bool] = {}
        refused: dict[str, Unedited] = {}
        for (name, value), attempts in by_value.items():
            sample = next((each for each in attempts if each.token not in missed), None)
            if sample and name not in taken:
                cluster, proc = ads.cluster_and_proc(sample)
                for ad in self._client.query(f"ClusterId == {cluster} && ProcId == {proc}", [name], limit=1):
                    taken[name] = ads.literal(ad, name) == value
        for (name, _), attempts in by_value.items():
            if not taken.get(name, True):
                # A job must not start at a drained site, even at the cost of its place in the queue.
                resubmit = name in site_attributes(Sites())
                reason = f"the schedd does not let {name} be changed"
                refused |= {each.token: Unedited(each.token, resubmit, reason) for each in attempts}
        return refused

    def differing(self, expected: Sequence[Edit]) -> Iterator[str]:
        wanted: dict[str, dict[str, str]] = {}
        for edit in expected:
            if edit.settings.transform:
                continue
            aspects = edit.aspects
            if not edit.settings.accounting_group:
                aspects &= ~Aspect.ACCOUNTING_GROUP
            attributes = steered_attributes(edit.settings, aspects, self._user)
            wanted |= dict.fromkeys((attempt.token for attempt in edit.attempts), attributes)
        projection = [ads.TOKEN, "ClusterId", "ProcId", "JobPrio", "AcctGroup", "AccountingGroup", *STEERED_ATTRIBUTES]
        for ad in self._client.query(self._ours, projection):
            token = ads.token(ad)
            if any(ads.literal(ad, name) != value for name, value in wanted.get(token, {}).items()):
                yield token

    def _listed(self, attempts: Iterable[Attempt]) -> set[str]:
        clusters = sorted({ads.cluster_and_proc(attempt)[0] for attempt in attempts})
        constraint = f"ClusterId >= {clusters[0]} && ClusterId <= {clusters[-1]} && {self._ours}"
        return set(map(ads.batch_id, self._client.query(constraint, ["ClusterId", "ProcId"])))

    def kill(self, attempts: Sequence[Attempt]) -> Removed:
        batches_of_ids = batches((str(attempt.batch_id) for attempt in attempts), IDS_PER_CALL)
        count = sum(self._client.remove(ids, ads.OUR_REMOVAL) for ids in batches_of_ids)
        return self._vouch_for(attempts, count)

    def withdraw(self, attempts: Sequence[Attempt]) -> Removed:
        """The schedd itself checks that each is still idle, so none can start between a look and the removal."""
        idle = f"JobStatus == {ads.IDLE} && TerminationPending =!= true && {self._ours}"
        chosen = constraints.among_jobs(map(ads.cluster_and_proc, attempts))
        count = sum(self._client.remove(f"{some} && {idle}", ads.OUR_REMOVAL) for some in chosen)
        return self._vouch_for(attempts, count)

    def _vouch_for(self, attempts: Sequence[Attempt], removed: int) -> Removed:
        """The schedd only counts what it removes. If as many have gone as it counted, they are the ones."""
        if 0 < removed < len(attempts):
            factories = Factories.unfinished(self._client, self._ours)
            staying = set(map(ads.batch_id, self._ads_of(attempts, f"JobStatus != {ads.REMOVED}")))
            attempts = [each for each in attempts if each.batch_id not in staying and not factories.will_make(each)]
        if removed != len(attempts):
            return Removed([])
        return Removed([attempt.token for attempt in attempts])

    def force_out(self, attempts: Sequence[Attempt]) -> None:
        """Each keeps the reason of its removal, which says whose doing that was."""
        by_reason = defaultdict(list)
        for ad in self._ads_of(attempts, f"JobStatus == {ads.REMOVED}", "RemoveReason"):
            by_reason[ads.text(ad, "RemoveReason") or "It was removed"].append(ads.batch_id(ad))
        for reason, ids in by_reason.items():
            self._client.remove(ids, reason, force=True)

    def _ads_of(self, attempts: Sequence[Attempt], constraint: str, *names: str) -> Iterator[Ad]:
        for chosen in constraints.among_jobs(map(ads.cluster_and_proc, attempts)):
            yield from self._client.query(f"{chosen} && {constraint} && {self._ours}", ["ClusterId", "ProcId", *names])
