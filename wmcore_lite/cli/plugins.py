"""The `plugins` command."""

from typing import Any

from wmcore_lite.cli.app import json_option, wmlite
from wmcore_lite.cli.output import show_json, show_table
from wmcore_lite.errors import ConfigError


@wmlite.command()
@json_option
def plugins(as_json: bool) -> None:
    """List the installed plugins, what each can edit in place, and any that fails to load."""
    from wmcore_lite.discovery import installed_plugins

    documents: list[dict[str, Any]] = [
        {"name": name, "package": entry.dist and entry.dist.name} | _abilities(name)
        for name, entry in sorted(installed_plugins().items())
    ]
    if as_json:
        show_json(documents)
        return
    show_table(
        ["plugin", "package", "edits when pending", "when running", "about"],
        (
            [d["name"], d["package"], ",".join(d["edits"]), ",".join(d["edits_running"]), d["error"] or d["summary"]]
            for d in documents
        ),
    )


def _abilities(name: str) -> dict[str, Any]:
    from wmcore_lite.discovery import load_plugin

    try:
        plugin = load_plugin(name)
    except ConfigError as error:
        return {"summary": None, "edits": [], "edits_running": [], "options": [], "error": str(error)}
    return {
        "summary": (plugin.__doc__ or "").strip().partition("\n")[0] or None,
        "edits": [str(aspect.name).lower() for aspect in plugin.edits],
        "edits_running": [str(aspect.name).lower() for aspect in plugin.edits_started],
        "options": list(plugin.options_type.__struct_fields__),
        "error": None,
    }
