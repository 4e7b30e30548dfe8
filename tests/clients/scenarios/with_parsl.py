"""Apps that depend on each other, in one block. Parsl then cancels the block."""

import os

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import CondorProvider


@parsl.python_app
def square(number):
    return number**2


@parsl.python_app
def report(inputs=()):
    import os

    return sum(inputs), {"HTCondor": "in a job"}.get(os.environ.get("BATCH_SYSTEM"))


provider = CondorProvider(init_blocks=1, max_blocks=1, environment={"PATH": os.environ["PATH"]})
executor = HighThroughputExecutor(provider=provider, address="127.0.0.1", max_workers_per_node=1)
with parsl.load(parsl.Config([executor], usage_tracking=0, strategy_period=1)):
    result = report(inputs=[square(number) for number in (1, 2, 3)]).result(120)
assert [job["status"].state.name for job in provider.resources.values()] == ["CANCELLED"]
print("result:", *result)
