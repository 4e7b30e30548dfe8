"""The methods of `Client` that steer queued jobs: the steering document, and edits."""

import json
import logging
import os
from collections.abc import Mapping
from typing import Any

from wmcore_lite.agent.core import Agent
from wmcore_lite.client import arguments, names
from wmcore_lite.client.arguments import Duration, Names
from wmcore_lite.client.changing import ChangingClient, flags
from wmcore_lite.client.jobs import overrides_of
from wmcore_lite.client.results import Change, RuleMatch, RulesChange
from wmcore_lite.client.type_checks import checked
from wmcore_lite.config.loading import read_text
from wmcore_lite.errors import UsageError
from wmcore_lite.policy.rules import Overrides, Rules

log = logging.getLogger(__name__)

Document = Mapping[str, Any] | str | os.PathLike[str]


class RuleMethods(ChangingClient):
    """The steering document, and edits of workflows and tasks."""

    @checked
    def apply_rules(self, document: Document, *, dry_run: bool = False, reason: str | None = None) -> RulesChange:
        """Put a steering document in force, given as a dict or a file's path. What it no longer says is undone."""
        from wmcore_lite.agent.operations import rule_changes

        name = "(document)" if isinstance(document, Mapping) else os.fspath(document)
        request = self._request("rules", "apply", name, reason=reason, dry_run=dry_run)
        try:
            rules = _read_rules(request.agent, document)
        except UsageError as error:
            raise UsageError(f"{name}: {error}") from None
        with request.storing():
            rule_changes.put_rules(request.agent, rules)
            counts = rule_changes.jobs_by_rule(request.agent)
        matches = tuple(RuleMatch(rule=rule, jobs=jobs) for rule, jobs in counts.items())
        return RulesChange(rules=matches, **request.fields())

    @checked
    def clear_rules(self, *, dry_run: bool = False, reason: str | None = None) -> Change:
        """Undo the whole steering document. What `edit` set stays."""
        from wmcore_lite.agent.operations import rule_changes

        request = self._request("rules", "clear", reason=reason, dry_run=dry_run, also_under_wmagent=True)
        with request.storing():
            rule_changes.put_rules(request.agent, Rules())
        return request.result()

    @checked
    def edit(
        self,
        *,
        workflow: str | None = None,
        task: str | None = None,
        sites: Names | None = None,
        memory: int | None = None,
        cores: int | None = None,
        wall_time: Duration | None = None,
        max_active: int | None = None,
        new: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> Change:
        """Set the sites or resources of a workflow or a task, for its waiting, queued and later jobs.

        Memory is in MB, and time in seconds. `max_active` is the most of those jobs that may be in a scheduler at once.
        It adds to an earlier edit of the same jobs.
        """
        from wmcore_lite.agent.operations import rule_changes

        _require_scope(workflow, task)
        sites = arguments.optional_names(sites, "sites")
        memory = arguments.megabytes("memory", memory)
        wall_time = arguments.wall_seconds("wall_time", wall_time)
        options = flags(workflow=workflow, task=task, sites=sites, memory=memory, cores=cores, wall_time=wall_time)
        max_active = arguments.optional_number("slots", max_active, "max_active")
        request = self._request("edit", *options, *flags(max_active=max_active), reason=reason, dry_run=dry_run)
        overrides = overrides_of(request.agent, cores, memory, wall_time, None, sites, new)
        if overrides == Overrides() and max_active is None:
            raise UsageError("give some of sites, memory, cores, wall time and max_active")
        is_known_by_usage = (workflow or task) and request.agent.store.usage.knows(workflow, task)
        if not (new or is_known_by_usage):
            names.check_task(request.agent, workflow, task)
        with request.storing() as change:
            rule_changes.edit(request.agent, workflow, task, overrides, max_active)
            if overrides == Overrides():
                change.jobs = rule_changes.count_active(request.agent, workflow, task)
        return request.result()

    @checked
    def clear_edit(
        self, *, workflow: str | None = None, task: str | None = None, dry_run: bool = False, reason: str | None = None
    ) -> Change:
        """Undo the edits of exactly this workflow and task."""
        from wmcore_lite.agent.operations import rule_changes

        _require_scope(workflow, task)
        words = ("edit", *flags(workflow=workflow, task=task, clear=True))
        request = self._request(*words, reason=reason, dry_run=dry_run, also_under_wmagent=True)
        edits = request.agent.steering().controls.edits.values()
        if not any((each.workflow, each.task) == (workflow, task) for each in edits):
            raise UsageError("there is no edit of exactly that workflow and task; `wmlite status` lists the edits")
        with request.storing():
            rule_changes.clear_edit(request.agent, workflow, task)
        return request.result()


def _require_scope(workflow: str | None, task: str | None) -> None:
    if not (workflow or task):
        raise UsageError("give --workflow or --task")


def _read_rules(agent: Agent, document: Document) -> Rules:
    from wmcore_lite.policy.rule_reading import RuleReader

    reader = RuleReader(agent.known_sites())
    rules = reader.read(_text_of(document))
    for warning in reader.warnings:
        log.warning("%s", warning)
    return rules


def _text_of(document: Document) -> str:
    from wmcore_lite.policy.rule_reading import MAX_DOCUMENT_LENGTH

    if not isinstance(document, Mapping):
        return read_text(os.fspath(document), MAX_DOCUMENT_LENGTH)
    try:
        return json.dumps(dict(document))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"is not JSON: {error}") from None
