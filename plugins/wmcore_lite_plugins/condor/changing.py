"""Edits and removes queued jobs. By id where it can, since each constraint costs the schedd a scan of its queue."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from wmcore_lite.batches import batches
from wmcore_lite.parameters.settings import STEERED_ATTRIBUTES, Aspect, steered_attributes
from wmcore_lite.plugin import Attempt, Edit
from wmcore_lite_plugins.condor import ads, constraints
from wmcore_lite_plugins.condor.factories import Factories
from wmcore_lite_plugins.condor.schedd import ScheddClient

IDS_PER_CALL = 50_000
ROUNDS = 4


class Changer:
    def __init__(self, client: ScheddClient, store_id: str, user: Callable[[], str]) -> None:
        self._user = user
        self._client = client
        self._ours = ads.ours(store_id)

    def edit(self, edits: Sequence[Edit], factories: Factories) -> set[str]:
        """One call for each distinct value. Returns the tokens that it missed."""
        # An edit of a job that is not in the queue sometimes fails whole, and sometimes reports success.
        missed = {attempt.token for edit in edits for attempt in edit.attempts if factories.will_make(attempt)}
        by_value: dict[tuple[str, str], list[Attempt]] = defaultdict(list)
        for edit in edits:
            before = steered_attributes(edit.before, edit.aspects, self._user) if edit.before else {}
            for name, value in steered_attributes(edit.settings, edit.aspects, self._user).items():
                if before.get(name) != value:
                    by_value[name, value] += (attempt for attempt in edit.attempts if attempt.token not in missed)
        listed: set[str] | None = None
        for (name, value), attempts in by_value.items():
            for batch in batches(attempts, IDS_PER_CALL):
                for _ in range(ROUNDS):
                    ids = [str(a.batch_id) for a in batch if listed is None or a.batch_id in listed]
                    if not ids or self._client.edit(ids, name, value):
                        break
                    listed = self._listed(itertools.chain.from_iterable(by_value.values()))
                else:
                    ids = []
                if len(ids) < len(batch):
                    edited = set(ids)
                    missed.update(attempt.token for attempt in batch if attempt.batch_id not in edited)
        return missed

    def differing(self, expected: Sequence[Edit]) -> Iterator[str]:
        wanted: dict[str, dict[str, str]] = {}
        for edit in (each for each in expected if not each.settings.transform):
            aspects = edit.aspects if edit.settings.accounting_group else edit.aspects & ~Aspect.ACCOUNTING_GROUP
            attributes = steered_attributes(edit.settings, aspects, self._user)
            wanted |= dict.fromkeys((attempt.token for attempt in edit.attempts), attributes)
        for ad in self._client.query(
            self._ours, [ads.TOKEN, "JobPrio", "AcctGroup", "AccountingGroup", *STEERED_ATTRIBUTES]
        ):
            if any(ads.literal(ad, name) != value for name, value in wanted.get(ad[ads.TOKEN], {}).items()):
                yield ad[ads.TOKEN]

    def _listed(self, attempts: Iterable[Attempt]) -> set[str]:
        clusters = sorted({ads.cluster_and_proc(attempt)[0] for attempt in attempts})
        constraint = f"ClusterId >= {clusters[0]} && ClusterId <= {clusters[-1]} && {self._ours}"
        return set(map(ads.batch_id, self._client.query(constraint, ["ClusterId", "ProcId"])))

    def kill(self, attempts: Sequence[Attempt]) -> None:
        for batch in batches(attempts, IDS_PER_CALL):
            self._client.remove([str(attempt.batch_id) for attempt in batch], ads.OUR_REMOVAL)

    def withdraw(self, attempts: Sequence[Attempt]) -> None:
        """The schedd itself checks that each is still idle, so none can start between a look and the removal."""
        for chosen in constraints.among_jobs(map(ads.cluster_and_proc, attempts)):
            self._client.remove(f"{chosen} && JobStatus == {ads.IDLE} && {self._ours}", ads.OUR_REMOVAL)
