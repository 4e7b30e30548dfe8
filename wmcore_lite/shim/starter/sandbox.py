"""A run's files: what goes into its scratch directory, where its streams lead, and what comes back."""

import contextlib
import errno
import os
from pathlib import Path
from typing import IO, Any

from wmcore_lite import containers
from wmcore_lite.shim.common.hold_codes import HoldCode
from wmcore_lite.shim.common.transfers import Transfer

_STAND_INS = {"stdout": "_condor_stdout", "stderr": "_condor_stderr"}
_STREAM_NAMES = {"stdin": "standard input", "stdout": "standard output", "stderr": "standard error"}
# What a plan of the first format lacks.
_DEFAULTS: dict[str, Any] = {
    "keeps_paths": False,
    "remaps": {},
    "outputs_need_exit_code": None,
    "kept_at_eviction": None,
    "container": None,
    "direct_streams": ["stdin"],
}


class HoldError(Exception):
    """A failure for which the job is held."""

    def __init__(self, code: HoldCode, reason: str, error: OSError) -> None:
        super().__init__(reason)
        # The fields of an `Outcome`.
        self.result = {"hold_code": code, "hold_subcode": error.errno or 0, "hold_reason": reason}


class Sandbox:
    """The scratch directory of one run. A job with no transfers has one too, but works in its initial folder."""

    def __init__(self, scratch: Path, plan: dict[str, Any]) -> None:
        self.scratch = scratch
        self._plan = _DEFAULTS | plan
        self._iwd = Path(plan["initial_folder"])
        self._transfers = plan["transfers"]
        self._copies_executable = plan["transfers"] and plan["transfers_executable"]
        self._at_start: dict[str, tuple[int, int]] = {}
        self.cwd = self._iwd
        if self._transfers:
            self.cwd = scratch
        self.executable = self._iwd / plan["executable"]
        if self._copies_executable:
            self.executable = self._arrived(plan["executable"])

    def _arrived(self, name: str) -> Path:
        if self._transfers:
            return self.scratch / Path(name).name
        return self._iwd / name

    def variables(self) -> dict[str, str]:
        names = ("_CONDOR_SCRATCH_DIR", "TMPDIR", "TMP", "TEMP", "APPTAINER_CACHEDIR", "SINGULARITY_CACHEDIR")
        variables = dict.fromkeys(names, str(self.scratch))
        variables["_CONDOR_JOB_IWD"] = str(self.cwd)
        variables["_CONDOR_JOB_AD"] = str(self.scratch / ".job.ad")
        variables["_CONDOR_MACHINE_AD"] = str(self.scratch / ".machine.ad")
        if self._plan["proxy"]:
            variables["X509_USER_PROXY"] = str(self._arrived(self._plan["proxy"]))
        if self._plan["container"]:
            variables["PATH"] = self._plan["container"]["path"]
        return variables

    def launcher(self) -> list[str]:
        """The words before the executable, which start it in its container if it has one."""
        container = self._plan["container"]
        if not container:
            return []
        if not container["engine"]:
            raise OSError(errno.ENOENT, containers.NO_ENGINE)
        words = [container["engine"], *containers.EXEC, "--pwd", str(self.cwd)]
        shared = {self.cwd, self.scratch}
        if self._plan["transfers_executable"]:
            shared.add(self.executable.parent)
        for folder in sorted(shared):
            words += ["--bind", str(folder)]
        if os.geteuid() == 0:
            words.append(containers.AS_ROOT)
        if container["gpus"]:
            words.append(containers.WITH_GPUS)
        return [*words, container["image"]]

    def fill(self) -> None:
        self.scratch.mkdir()
        (self.scratch / ".job.ad").write_text(self._plan["job_ad"])
        (self.scratch / ".machine.ad").write_text(self._plan["machine_ad"])
        if not self._transfers:
            return
        for name in self._single_inputs():
            self._bring_in(name, keeps_paths=False)
        for name in self._plan["inputs"]:
            self._bring_in(name, keeps_paths=self._plan["keeps_paths"])
        if self._copies_executable:
            self.executable.chmod(0o755)
        kept = self._plan["kept_at_eviction"]
        if kept and os.path.isdir(kept):
            Transfer(Path(kept), self.scratch).copy("./")
        self._at_start = self._top_level_files()

    def _single_inputs(self) -> list[str]:
        names = [self._plan["proxy"]]
        if self._copies_executable:
            names.insert(0, self._plan["executable"])
        if not self._is_direct("stdin"):
            names.append(self._plan["stdin"])
        return list(filter(None, names))

    def _bring_in(self, name: str, *, keeps_paths: bool) -> None:
        try:
            Transfer(self._iwd, self.scratch, keeps_paths).copy(name)
        except OSError as error:
            where = f"access point {self._plan['schedd']} while sending files to execution point {self._plan['slot']}"
            details = _details("reading from", self._iwd / name, error)
            reason = f"Transfer input files failure at {where}. {details}"
            raise HoldError(HoldCode.TRANSFER_INPUT_ERROR, reason, error) from None

    def _is_direct(self, stream: str) -> bool:
        return stream in self._plan["direct_streams"] or self._plan[stream] == os.devnull

    def open_streams(self, files: contextlib.ExitStack) -> dict[str, IO[bytes]]:
        streams = {stream: files.enter_context(self._open(stream)) for stream in ("stdin", "stdout")}
        if self._plan["stderr"] == self._plan["stdout"]:
            return streams | {"stderr": streams["stdout"]}
        return streams | {"stderr": files.enter_context(self._open("stderr"))}

    def _open(self, stream: str) -> IO[bytes]:
        path: Path = self._iwd / self._plan[stream]
        if not self._is_direct(stream):
            path = self._arrived(_STAND_INS.get(stream, self._plan[stream]))
        mode, code = "wb", HoldCode.UNABLE_TO_OPEN_OUTPUT
        if stream == "stdin":
            mode, code = "rb", HoldCode.UNABLE_TO_OPEN_INPUT
        try:
            return path.open(mode)
        except OSError as error:
            problem = f"Failed to open '{path}' as {_STREAM_NAMES[stream]}: {error.strerror} (errno {error.errno})"
            raise HoldError(code, f"Error from {self._plan['slot']}: {problem}", error) from None

    def _top_level_files(self) -> dict[str, tuple[int, int]]:
        stats = {path.name: path.stat() for path in self.scratch.iterdir() if path.is_file()}
        stand_ins = _STAND_INS.values()
        return {name: (stat.st_mtime_ns, stat.st_size) for name, stat in stats.items() if name not in stand_ins}

    def _output_names(self) -> list[str]:
        if not self._transfers:
            return []
        if self._plan["outputs"] is not None:
            return list(self._plan["outputs"])
        return [name for name, stamp in self._top_level_files().items() if self._at_start.get(name) != stamp]

    def keep_for_next_run(self) -> None:
        """With ON_EXIT_OR_EVICT, what an evicted run has written so far goes to the spool."""
        if not self._plan["kept_at_eviction"]:
            return
        kept = Path(self._plan["kept_at_eviction"])
        for name in self._output_names():
            with contextlib.suppress(OSError):
                kept.mkdir(parents=True, exist_ok=True)
                Transfer(self.scratch, kept, keeps_paths=True).copy(name)

    def send_outputs(self, exit_code: int | None) -> None:
        """Everything that can be is brought back, and the first failure is reported."""
        transfer = Transfer(self.scratch, self._iwd, self._plan["keeps_paths"], self._plan["remaps"])
        new_names: dict[str, str | None] = {}
        if self._plan["outputs_need_exit_code"] in (None, exit_code):
            new_names = dict.fromkeys(self._output_names())
        for stream, stand_in in _STAND_INS.items():
            # Where both streams share a path, they were merged into stdout.
            if (self.scratch / stand_in).exists():
                new_names[stand_in] = self._plan[stream]
        failures = []
        for name, new_name in new_names.items():
            try:
                if new_name:
                    transfer.copy_as(name, new_name)
                else:
                    transfer.copy(name)
            except OSError as error:
                failures.append(self._output_failure(self.scratch / name, error))
        if failures:
            raise failures[0]

    def _output_failure(self, source: Path, error: OSError) -> HoldError:
        here = f"execution point {self._plan['slot']}"
        there = f"access point {self._plan['schedd']}"
        if source.exists():
            target = error.filename2 or error.filename
            where = f"{there} while receiving files from {here}. {_details('writing to', target, error)}"
        else:
            where = f"{here} while sending files to {there}. {_details('reading from', source, error)}"
        return HoldError(HoldCode.TRANSFER_OUTPUT_ERROR, f"Transfer output files failure at {where}", error)


def _details(verb: str, path: object, error: OSError) -> str:
    return f"Details: {verb} file {path}: (errno {error.errno or 0}) {error.strerror or error}"
