"""The errors that the shim raises in more than one place."""

import htcondor2


class NotSimulatedError(NotImplementedError):
    """A feature of HTCondor that the shim lacks.

    It is not an HTCondorException, so that no caller takes it for an outage and retries.
    """

    def __init__(self, feature: str) -> None:
        super().__init__(f"{feature} is not simulated by wmcore_lite.shim")
        self._feature = feature

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self._feature,)


def bad_description(problem: str, end: str = "\n") -> Exception:
    """The bindings' error for a submit description that cannot become a job ad."""
    error: Exception = htcondor2.HTCondorException(f"Failed to create job ad, errmsg=Submit:-1:{problem}{end}")
    return error
