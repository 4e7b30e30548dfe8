import pytest

from wmcore_lite.dags.reading import read_dag


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads a text, or bytes, as the file a.dag."""
    monkeypatch.chdir(tmp_path)

    def read(content, rescue=None):
        if isinstance(content, str):
            content = content.encode()
        (tmp_path / "a.dag").write_bytes(content)
        if rescue is None:
            return read_dag("a.dag")
        (tmp_path / "a.dag.rescue001").write_text(rescue)
        return read_dag("a.dag", "a.dag.rescue001")

    return read
