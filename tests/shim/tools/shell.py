"""The means by which a conversation runs the `condor_*` programs, ours or the real ones, and keeps what they print."""

import contextlib
import io
import re
import shlex
from unittest import mock

import classad2
import htcondor2

from tests.shim.differential.talk import Talk
from wmcore_lite.shim.tools import dispatch

CONVERSATIONS = {}
# Both pools start here, so that ids are equally wide and look like no other number in a reply.
FIRST_CLUSTER = 601

# Each keeps the width of what it replaces, where that matters to a table.
_VARYING = (
    (r"(?s)^(\n?Use|Usage): (\S+).*", r"\1: \2 ...\n"),
    (r"(?s)\n(Use|Usage): (\S+).*", r"\n\1: \2 ...\n"),
    (r"(?s)Extra Info: .*", ""),
    (r"-- Schedd: \S+ : <\S+ @ \d\d/\d\d/\d\d \d\d:\d\d:\d\d", "-- Schedd: NAME : ADDRESS @ TIME"),
    (r"(address for schedd) \S+", r"\1 HOST"),
    (r"<[\w.]+:\d+[^>]*>", "ADDRESS"),
    (r"slot1_\d+@\S+", "SLOT"),
    (r"\$Condor(Version|Platform): .+ \$", r"$Condor\1: ... $"),
)
_TIMES = ((r"[ \d]\d/\d[ \d] \d\d:\d\d", "MM/DD hh:mm"), (r"\d\+\d\d:\d\d:\d\d", "d+hh:mm:ss"))


def conversation(function):
    assert function.__name__ not in CONVERSATIONS
    CONVERSATIONS[function.__name__] = function
    return function


def run_ours(command):
    """The exit status, stdout and stderr of one of our programs, run in this process."""
    program, *arguments = shlex.split(command)
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = dispatch.run(program, arguments)
    return status, out.getvalue(), err.getvalue()


class Shell(Talk):
    """A `Talk` that also runs programs. It has either the shim's `pool` or the `real` one."""

    def __init__(self, folder, pool=None, real=None):
        super().__init__(folder, pool)
        self.transcript = []
        self._real = real
        self._clusters = []

    def submit(self, commands=None, rows=None, **options):
        # The defaults of these depend on the size of the executable.
        sizes = {"request_memory": "100", "My.MemoryUsage": "7"}
        cluster = super().submit(sizes | (commands or {}), rows, **options)
        self._clusters.append(cluster)
        return cluster

    def __call__(self, commands):
        """Run each line."""
        for command in filter(None, map(str.strip, commands.split("\n"))):
            self._keep(command, self._run(command), _VARYING + _TIMES)

    def submitting(self, command, stderr=True):
        """Run a command that may queue clusters. Without `stderr`, all that counts there is whether it has an error."""
        status, out, err = self._run(command)
        queued = {ad["ClusterId"] for ad in self.schedd.query(projection=["ClusterId"])}
        self._clusters += sorted(queued.difference(self._clusters))
        if not stderr:
            err = "an error" * ("ERROR" in err)
        self._keep(command, (status, out, err), _VARYING)

    def on_ads(self, ads, commands):
        """Run each line as if the daemon had these ads, which the real tools read from a file. Times are kept."""
        ads = list(map(classad2.ClassAd, ads))
        for command in filter(None, map(str.strip, commands.split("\n"))):
            if self._real:
                reply = self._run(self._reading_a_file(command, ads))
            else:
                with _answering_with(ads):
                    reply = self._run(command)
            # With a file, condor_q has another banner and other totals.
            self._keep(command, reply, [(r"(?m)^(-- |Total for ).*\n", "")])

    def write_log(self, name, *events):
        """An event log, from the numbers of events and the ids of their jobs."""
        texts = {
            0: "Job submitted from host: <127.0.0.1:1>",
            1: "Job executing on host: <127.0.0.1:2>",
            9: "Job was aborted.\n\tno longer needed",
            12: "Job was held.\n\ttired\n\tCode 1 Subcode 0",
        }
        lines = [f"{number:03} ({job}.000) 2024-03-04 05:06:07 {texts[number]}\n...\n" for number, job in events]
        (self.folder / name).write_text("".join(lines))
        return self.folder / name

    def wait_for_count(self):
        """A real schedd, and its collector, know whether the queue is empty only once it has next been counted."""
        size = len(self.schedd.query(projection=["ProcId"]))
        self.until(lambda: self.counted() == size)
        self.until(lambda: htcondor2.Collector().query(htcondor2.AdType.Schedd, f"TotalJobAds == {size}", ["Name"]))

    @contextlib.contextmanager
    def schedd_down(self):
        if self._real:
            with self._real.schedd_stopped():
                yield
            self.schedd = htcondor2.Schedd()
        else:
            self._pool.fail("all", None)
            yield
            self._pool.heal()

    def _run(self, command):
        if not self._real:
            return run_ours(command)
        done = self._real.tool(*shlex.split(command))
        return done.returncode, done.stdout, done.stderr

    def _reading_a_file(self, command, ads):
        program, _, arguments = command.partition(" ")
        option = {"condor_q": "-jobads", "condor_status": "-ads", "condor_history": "-file"}[program]
        between = "\n"
        if program == "condor_history":
            between = '*** Offset = 0 ClusterId = 1 ProcId = 0 Owner = "me" CompletionDate = 1\n'
        (self.folder / "ads").write_text("".join(ad.printOld() + between for ad in ads))
        return f"{program} {option} {self.folder / 'ads'} {arguments}"

    def _keep(self, command, reply, replacements):
        status, out, err = reply
        for pattern, replacement in replacements:
            out = re.sub(pattern, replacement, out)
            err = re.sub(pattern, replacement, err)
        lines = [f"$ {command}", *out.splitlines(keepends=True)]
        lines += [f"stderr: {line}" for line in err.splitlines()]
        self.transcript += map(self._anonymous, [*lines, f"exit {status}"])

    def _anonymous(self, line):
        for letter, cluster in zip("ABCDEFGH", self._clusters, strict=False):
            line = re.sub(rf"\b{cluster}\b", letter * 3, line)
        return line.replace(str(self.folder), "FOLDER")


@contextlib.contextmanager
def _answering_with(ads):
    query_the_shim = htcondor2.Schedd.query

    def matching(constraint, projection):
        found = [ad for ad in ads if classad2.ExprTree(constraint).eval(ad) is True]
        names = [*projection, "ServerTime"]
        return [classad2.ClassAd({name: ad[name] for name in names if name in ad}) for ad in found]

    def query(self, constraint, projection=(), **options):
        if "opts" in options:
            return query_the_shim(self, constraint, projection, **options)
        return matching(constraint, projection)

    with (
        mock.patch.object(htcondor2.Schedd, "query", query),
        mock.patch.object(htcondor2.Schedd, "history", lambda _, *args, **_options: matching(*args)[::-1]),
        mock.patch.object(htcondor2.Collector, "query", lambda _, _kind, *args: matching(*args)),
    ):
        yield
