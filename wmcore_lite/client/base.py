"""The state folder behind a `Client`, opened as each method needs it."""

import contextlib
import logging
import os
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from wmcore_lite.agent.core import Agent
from wmcore_lite.client.config_source import ConfigSource, PathName
from wmcore_lite.client.type_checks import check_path, checked
from wmcore_lite.config.schema import Config
from wmcore_lite.errors import UsageError
from wmcore_lite.store import DATABASE_NAME

log = logging.getLogger(__name__)


class ClientBase:
    """Holds the agent. Nothing is written, and no folder made, until a method changes something."""

    @checked
    def __init__(
        self,
        state: PathName | None = None,
        config: PathName | Config | None = None,
        *,
        backend: str | None = None,
        label: str | None = None,
        isolate: bool = False,
    ) -> None:
        """The defaults are those of the command line. `config` is a file, or the result of `load_config`.

        `backend` is the plugin for a new state folder. `label` is how `history` names this client's changes.
        With `isolate`, HTCondor jobs are submitted from a worker process, which is cut off if it hangs.
        """
        if state is not None:
            check_path("state", state)
        self._config_source = ConfigSource(state, config)
        self._backend = backend
        self._label = label
        self._isolate = isolate
        self._writing_agent: Agent | None = None
        # By whether they are for a report. They give way to the writing agent once there is one.
        self._reading_agents: dict[bool, Agent] = {}
        self._opened = contextlib.ExitStack()

    def close(self) -> None:
        """Jobs in a scheduler go on. A later call opens the state folder again."""
        self._opened.close()
        self._writing_agent = None
        self._reading_agents.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _config(self) -> Config:
        return self._config_source.config

    def _let_go_of_database(self) -> None:
        """For a reader that idles. Closing a database that a backup was copied over would undo later changes."""
        if self._writing_agent is None:
            self.close()

    def _follow_config_file(self) -> None:
        if self._config_source.refresh():
            self.close()

    def _for_report(self) -> Agent:
        return self._for_reading(for_report=True, may_be_new=False)

    def _for_change(self, *, dry_run: bool = False, may_be_new: bool = False) -> Agent:
        """`may_be_new` is for a method that can start an agent, such as `add`."""
        from wmcore_lite.agent.operations.init import create_agent

        if dry_run:
            return self._for_reading(for_report=False, may_be_new=may_be_new)
        self._follow_config_file()
        if self._writing_agent is None:
            self._check_folder(may_be_new)
            write_config = may_be_new and self._config.origin.file is None and not self._config.origin.given
            agent = create_agent(self._config, self._backend, write_config=write_config)
            self._writing_agent = self._opened.enter_context(agent)
        self._writing_agent.follow_config()
        return self._writing_agent

    def _for_reading(self, *, for_report: bool, may_be_new: bool) -> Agent:
        self._follow_config_file()
        if self._writing_agent:
            return self._for_change()
        if not self._exists():
            return self._stand_in(may_be_new)
        if any(agent.config_is_outdated() for agent in self._reading_agents.values()):
            self.close()
        if for_report not in self._reading_agents:
            agent = Agent(self._config, self._backend, for_report=for_report)
            self._reading_agents[for_report] = self._opened.enter_context(agent)
        return self._reading_agents[for_report]

    def _exists(self) -> bool:
        return (self._config.state / DATABASE_NAME).exists()

    def _check_folder(self, may_be_new: bool) -> None:
        """A mistyped folder is an error: an empty one would swallow a drain or a kill."""
        origin = self._config.origin
        is_meant = origin.file or origin.given or self._backend or self._config.submit.under_wmagent
        if not (may_be_new or is_meant or self._exists()):
            advice = "start one with `wmlite init`, or name its folder with --state"
            if os.environ.get("WMAGENT_CONFIG"):
                advice += ". The state of WMAgent's plugin is found only while $WMAGENT_CONFIG loads that plugin"
            raise UsageError(f"no agent in {self._config.state}; {advice}")

    def _stand_in(self, may_be_new: bool) -> Agent:
        """An empty agent elsewhere, so that a report or a dry run leaves no state folder behind."""
        import tempfile

        from wmcore_lite.agent.operations.init import create_agent

        self._check_folder(may_be_new)
        if not may_be_new:
            log.warning("%s has no jobs yet", self._config.state)
        self.close()
        scratch = Path(self._opened.enter_context(tempfile.TemporaryDirectory()))
        agent = create_agent(replace(self._config, state=scratch), self._backend, write_config=False)
        return self._opened.enter_context(agent)
