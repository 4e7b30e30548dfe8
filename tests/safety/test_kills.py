import pytest

from tests import real_pool
from tests.safety.kills import KNOBS, run_with_kills


@pytest.mark.real
def test_no_job_is_lost_or_submitted_twice_through_kills_of_the_agent_and_the_schedd(tmp_path):
    with real_pool.started(*KNOBS) as pool, pool.selected():
        assert run_with_kills(pool, tmp_path, agent_kills=20, schedd_kills=2)["jobs"] == 138
