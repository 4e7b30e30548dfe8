"""Makes `import htcondor` and `import classad` find the layer."""

import contextlib
import sys
from collections.abc import Iterator

from wmcore_lite.shim.legacy import classad, htcondor


@contextlib.contextmanager
def modules_installed() -> Iterator[None]:
    """The modules are the same each time and hold no pool, so names imported in one block work in the next."""
    modules = {"htcondor": htcondor, "classad": classad}
    before = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    try:
        yield
    finally:
        for name in modules:
            sys.modules.pop(name, None)
        sys.modules.update(before)
