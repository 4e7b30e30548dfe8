import configparser
from pathlib import Path

from wmcore_lite import load_config

ROOT = Path(__file__).parents[1]


def test_every_package_in_the_tree_goes_into_the_wheel():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    in_tree = {
        ".".join(marker.parent.relative_to(base).parts)
        for base, top in ((ROOT, "wmcore_lite"), (ROOT / "plugins", "wmcore_lite_plugins"))
        for marker in (base / top).rglob("__init__.py")
    }
    assert set(setup["options"]["packages"].split()) == in_tree


def test_the_shipped_configs_load(tmp_path):
    configs = list((ROOT / "etc").rglob("*.toml"))
    assert configs
    for config in configs:
        assert load_config(config, state=tmp_path).backends
