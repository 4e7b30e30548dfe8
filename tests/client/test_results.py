"""Results hold plain values, and messages read well, also in an outage."""

import json

import pytest

import wmcore_lite.client
from tests.desk import CERN, FNAL
from wmcore_lite import Client, UsageError
from wmcore_lite.client import Result


def types_within(value):
    if isinstance(value, Result):
        yield type(value)
    if hasattr(value, "values"):
        value = tuple(value.values())
    if isinstance(value, tuple | list):
        for each in value:
            yield from types_within(each)


def test_every_result_has_plain_json(fake, tmp_path):
    fake.configure("[retry]\nmax_retries = 0")
    feed = tmp_path / "feed.csv"
    feed.write_text(f"site,state\n{CERN},Normal\n")
    wmagent_config = tmp_path / "wmagent.py"
    wmagent_config.write_text("from types import SimpleNamespace as S\nconfig = S(Agent=S(agentName='a'))")
    with Client(fake.state) as client:
        results = [client.init(), client.add([fake.job(1, CERN, exit_code=3, request_name="w"), {"id": "x"}])]
        client.add(fake.job(2, CERN, request_name="w"))
        results += [
            client.run(),
            client.status(),
            client.resubmit(1),
            client.edit(workflow="w", cores=2),
            client.import_sites(feed),
        ]
        results += [client.apply_rules({"hold_site": [FNAL]}), client.set_site_limits(CERN, running_slots=3)]
        results += [client.set_site_state(CERN, "Down", start="+1d", dry_run=True), client.forecast(), client.show(1)]
        results += [client.set_site_state(CERN, "Down", start="+1d"), client.pause("w"), *client.events()]
        results += client.usage()
        fake.pool.fail("all", None)
        results += [client.cycle(), client.run(), client.kill(1), client.check(), client.purge(), client.status()]
        results += [*client.jobs(), *client.why(1), *client.history(), *client.history(1)]
        results += [*client.sites(), *client.plugins(), client.check_wmagent(wmagent_config)]
    for result in results:
        assert json.loads(json.dumps(result.as_json())).keys() == set(result.keys())
    unseen = set(wmcore_lite.client.__all__) - {kind.__name__ for kind in types_within(results)}
    # These three hold only text and numbers.
    assert unseen <= {"Client", "Result", "Problem", "RefusedJobs", "SlotUse"}


def test_problems_are_text_and_missing_names_are_none(bare):
    bare.add({"id": 1})
    bare.pool.fail("all", None)
    with Client(bare.state) as client:
        cycle, summary = client.cycle(), client.run()
    assert (type(cycle.problems["main"]), cycle.outage) == (str, True)
    assert (type(summary.problem), summary.outage) == (str, True)
    assert [(row.workflow, row.site) for row in summary.by_workflow_and_site] == [(None, None)]


@pytest.mark.parametrize("command", ["kill 1", "run", "status --check", "why", "check"])
def test_a_schedulers_full_stop_is_not_doubled(bare, command):
    bare.submit({"id": 1})
    bare.pool.fail("all", None, message="Unable to locate local daemon.")
    bare.cycle(status=3)
    output = bare.wmlite(*command.split(), status=None).output
    assert "Unable to locate local daemon" in output
    assert "daemon.." not in output
    assert "daemon.;" not in output


@pytest.mark.parametrize("method", ["wait_until_empty", "unset_site"])
def test_new_is_advised_only_where_it_exists(bare, method):
    bare.add(bare.job(1, FNAL))
    with Client(bare.state) as client, pytest.raises(UsageError, match=rf"did you mean {FNAL}\?$"):
        getattr(client, method)("T1_US_FANL")
