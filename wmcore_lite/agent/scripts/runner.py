"""The process that runs the commands. It outlives a command such as `poll --once`, and ends when none is left."""

import contextlib
import errno
import logging
import subprocess
import sys
import time
from pathlib import Path

from wmcore_lite.agent import config_in_force
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.folders import job_folder
from wmcore_lite.agent.scripts.process import CANNOT_START, End, Process
from wmcore_lite.errors import BusyError, StoreError
from wmcore_lite.locks import file_lock
from wmcore_lite.store import Store
from wmcore_lite.store.scripts import Script

log = logging.getLogger(__name__)

LOCK = "scripts.lock"
SECONDS_BETWEEN_LOOKS = 0.05
SECONDS_BETWEEN_WAKE_UPS = 5
# These are no fault of the job's, so its command waits.
_HOSTS_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO, errno.EAGAIN, errno.ENOMEM, errno.EMFILE)
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"


def start_if_needed(agent: Agent) -> None:
    if not agent.store.scripts.to_run(1):
        return
    state = agent.config.state.absolute()
    command = [sys.executable, "-P", "-c", _START, str(state), *filter(None, sys.path)]
    try:
        # The runner inherits the lock. The shell in between leaves us no child to wait for.
        with contextlib.suppress(BusyError), file_lock(state / LOCK, 0) as lock:
            subprocess.run(
                ["/bin/sh", "-c", '"$@" >/dev/null 2>&1 &', "sh", *command],
                stdin=subprocess.DEVNULL,
                pass_fds=[lock],
                start_new_session=True,
                check=False,
            )
    except OSError as error:
        log.warning("the pre and post commands wait, since no process can be started for them: %s", error.strerror)


def main(state: str) -> None:
    folder = Path(state)
    if folder.is_dir():
        with contextlib.closing(Store(folder)) as store:
            _Runner(store, folder).run()


class _Runner:
    """The loop over a store's commands. It writes nothing there but their results."""

    def __init__(self, store: Store, state: Path) -> None:
        config = config_in_force.in_force(store, state)
        if config is None:
            raise StoreError(f"{state} has no config in force")
        self._store = store
        self._state = state
        self._config = config
        self._config_version = store.recall("config_version")
        self._running: dict[int, Process] = {}
        self._ended: dict[int, End] = {}  # Not stored yet.
        self._put_off: set[int] = set()
        self._has_news = False
        self._woke_poller_at = 0.0

    def run(self) -> None:
        while self._state.is_dir():
            with contextlib.suppress(StoreError):  # The disk may be full. The results are kept until it has room.
                self._look()
                if not self._running:
                    return
            time.sleep(SECONDS_BETWEEN_LOOKS)

    def _look(self) -> None:
        wanted = self._store.scripts.still_wanted(self._running)
        for number, process in list(self._running.items()):
            end = process.end()
            if end or number not in wanted:
                self._running.pop(number).stop()
            if end:
                self._ended[number] = end
        self._store_results()
        # After a change of the config, the next runner goes by the new one.
        if self._store.recall("config_version") == self._config_version:
            self._start_more()
        self._store_results()
        self._wake_poller()

    def _store_results(self) -> None:
        if not self._ended:
            return
        with self._store.transaction():
            for number, end in self._ended.items():
                self._store.scripts.note_end(number, *end)
        self._ended.clear()
        self._has_news = True

    def _wake_poller(self) -> None:
        is_time = not self._running or time.monotonic() - self._woke_poller_at > SECONDS_BETWEEN_WAKE_UPS
        if self._has_news and is_time:
            self._store.wake_poller()
            self._has_news = False
            self._woke_poller_at = time.monotonic()

    def _start_more(self) -> None:
        room = self._config.agent.max_scripts - len(self._running)
        for script in self._store.scripts.to_run(room, besides=[*self._running, *self._put_off]):
            try:
                self._start(script)
            except OSError as error:
                if error.errno in _HOSTS_TROUBLE:
                    self._put_off.add(script.id)
                else:
                    self._ended[script.id] = End(CANNOT_START, f"cannot start: {error.filename}: {error.strerror}")

    def _start(self, script: Script) -> None:
        job = self._store.jobs.specs([script.job]).get(script.job)
        if job is None:
            self._ended[script.id] = End(CANNOT_START, "cannot start, since the job's stored record is damaged")
            return
        variables = job.environment | {"WMLITE_JOB_ID": str(job.id), "WMLITE_RETRY": str(script.retries_spent)}
        words, attempt_number = job.pre, script.attempts + 1
        if script.outcome:
            words, attempt_number = job.post, script.attempts
            variables["WMLITE_EXIT_CODE"] = str(script.outcome.code or 0)
            variables["WMLITE_BATCH_ID"] = script.batch_id or ""
            variables["WMLITE_SITE"] = script.site or ""
        output = Path(job_folder(self._config, job), f"job.{job.id}.{attempt_number}.{script.kind}")
        self._running[script.id] = Process(words, output, variables, self._config.timeouts.script)
