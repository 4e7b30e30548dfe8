"""What is wanted of a job now. One answer serves submitting, editing and reports."""

from wmcore_lite.config.schema import DEFAULT_BACKEND, Config
from wmcore_lite.parameters.priority import effective_priority
from wmcore_lite.parameters.settings import Settings, Sites
from wmcore_lite.policy.profile import Profile


class Steering:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._first_backend = next(iter(config.backends), DEFAULT_BACKEND)

    def backend_of(self, site: str) -> str:
        options = self._config.sites.get(site)
        return (options and options.backend) or self._first_backend

    def settings(self, profile: Profile, backend: str | None = None) -> Settings:
        """With a backend, only the sites that it serves."""
        listed = profile.possible_sites or tuple(sorted(self._config.sites)) or None
        if listed is None:
            sites = Sites() if backend in (None, self._first_backend) else Sites(())
        else:
            sites = Sites(tuple(site for site in listed if backend in (None, self.backend_of(site))))
        task = profile.task
        priority = effective_priority(task.workflow_priority, task.priority, self._config.submit.max_task_priority)
        return Settings(sites, priority, profile.resources)
