"""A folder in which a DAG is written, run and looked at, on whichever pool `htcondor2` reaches."""

import contextlib
import io
import json
import re
import time

import classad2
import htcondor2

from wmcore_lite.shim.tools import dispatch

# Its first argument says how it ends, and it notes the others.
STEP = """\
#!/bin/sh
how=$1
shift
echo "$*" >> HERE/trace
case $how in
  kill) kill -9 $$ ;;
  wait) until [ -e HERE/go ]; do sleep 0.1; done ;;
  once) [ -e HERE/go ] ;;
  *) exit $how ;;
esac
"""
SUBMIT_FILE = """\
executable = HERE/step
arguments = $(how:0) job $(JOB) $(RETRY) $(more)
should_transfer_files = IF_NEEDED
queue $(procs:1)
"""
_CHANGING = ("Timestamp", "EndTime", "NextUpdate", "DAG_AdUpdateTime", "DAG_Stats")
_CHANGING_METRICS = ("version", "start_time", "end_time", "duration", "dagman_id")


def fake_tool(program, *arguments):
    """In this process, which saves starting Python."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = dispatch.run(program, list(arguments))
    return status, out.getvalue(), err.getvalue()


def side_by_side(stories, seconds=100):
    """Run generators that yield what they wait for. Returns what each returned, or the exception that it raised."""
    waiting = dict.fromkeys(stories, lambda: True)
    results = {}
    deadline = time.monotonic() + seconds
    while waiting:
        for name, condition in list(waiting.items()):
            try:
                if condition():
                    waiting[name] = next(stories[name])
                elif time.monotonic() > deadline:
                    stories[name].throw(TimeoutError(f"still not so after {seconds} s"))
            except StopIteration as end:
                results[name] = end.value
                del waiting[name]
            except Exception as error:  # noqa: BLE001 (that story's test raises it)
                results[name] = error
                del waiting[name]
        time.sleep(0.05)
    return results


def outcome(results, name):
    if isinstance(results[name], Exception):
        raise results[name]
    return results[name]


class Bench:
    """`tool` runs a `condor_*` program, and returns its status, its output and its errors."""

    def __init__(self, folder, tool=fake_tool):
        self.folder = folder
        self.cluster = None
        self.dag = "a.dag"
        self._tool = tool
        self.write("step", STEP)
        self.write("job.sub", SUBMIT_FILE)
        (folder / "step").chmod(0o755)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text.replace("HERE", str(self.folder)))

    def read(self, name):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / name).read_text()
        return ""

    def submit_dag(self, *arguments):
        with contextlib.chdir(self.folder):
            return self._tool("condor_submit_dag", *arguments)

    def start(self, text=None, *options):
        if text is not None:
            self.write(self.dag, text + "\nNODE_STATUS_FILE status 1\n")
        status, out, err = self.submit_dag(*options, self.dag)
        assert status == 0, err
        self.cluster = int(re.search(r"submitted to cluster (\d+)", out)[1])

    def act(self, action, node=None):
        """On a node's jobs, or on DAGMan's own."""
        constraint = f"ClusterId == {self.cluster}"
        if node:
            constraint = f'DAGManJobId == {self.cluster} && DAGNodeName == "{node}"'
        assert htcondor2.Schedd().act(action, constraint)["TotalSuccess"]

    def events(self, name):
        if not (self.folder / name).exists():
            return []
        return list(htcondor2.JobEventLog(str(self.folder / name)).events(stop_after=0))

    def has_ended(self):
        ended = re.search(rf"^00[59] \(0*{self.cluster}\.", self.read(f"{self.dag}.dagman.log"), re.MULTILINE)
        return ended and self.own_ad() is not None

    def has_exited(self, times=1):
        return self.read(f"{self.dag}.dagman.out").count("EXITING WITH STATUS") >= times

    def has_run(self, *lines):
        return lambda: set(lines) <= set(self.trace())

    def trace(self):
        return self.read("trace").splitlines()

    def own_ad(self):
        return next(iter(htcondor2.Schedd().history(f"ClusterId == {self.cluster}", match=1)), None)

    def node_ads(self, *names):
        found = htcondor2.Schedd().history(f"DAGManJobId == {self.cluster}")
        return {ad["DAGNodeName"]: {name: ad[name] for name in names if name in ad} for ad in found}

    def status(self):
        """The ads of the node status file, by node. The others are under their type."""
        found = [dict(ad) for ad in classad2.parseAds(self.read("status"))]
        return {ad.get("Node", ad["Type"]): _without(_CHANGING, ad) for ad in found}

    def rescue_files(self):
        paths = sorted(self.folder.rglob("*.rescue*"))
        return {path.name: re.sub(r"# Created .*\n", "", path.read_text()).splitlines() for path in paths}

    def logged(self):
        """For each node, its submissions and POST scripts in the nodes log."""
        found = {}
        for event in self.events(f"{self.dag}.nodes.log"):
            if "LogNotes" in event:
                found.setdefault(event["LogNotes"].removeprefix("DAG Node: "), []).append("submit")
            elif event.type == htcondor2.JobEventType.POST_SCRIPT_TERMINATED:
                found.setdefault(event["DAGNodeName"], []).append(f"post {event.get('ReturnValue')}")
        return found

    def report(self):
        """All that a client can see of a DAG that has ended, but for the order of its runs."""
        ad = self.own_ad()
        return {
            "exit": re.findall(r"EXITING WITH STATUS (\d+)", self.read(f"{self.dag}.dagman.out")),
            "stderr": self.read(f"{self.dag}.lib.err").replace("Executing condor dagman ... \n", ""),
            "runs": sorted(self.trace()),
            "ad": _without(_CHANGING, {name: ad[name] for name in ad if name.startswith("DAG_")}),
            "status": self.status(),
            "rescue": self.rescue_files(),
            "metrics": _without(_CHANGING_METRICS, json.loads(self.read(f"{self.dag}.metrics"))),
            "logged": self.logged(),
            "files": sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("*")),
        }

    def normalised(self, value):
        """Without what names this folder or a job."""
        text = json.dumps(value, sort_keys=True).replace(str(self.folder), "HERE")
        text = re.sub(r"\(\d+(\.\d+\.0)\)", r"(ID\1)", text)
        return json.loads(re.sub(r"(?<=dag\+)\d+|(?<=to cluster )\d+", "ID", text))


def _without(names, values):
    return {name: value for name, value in values.items() if name not in names}
