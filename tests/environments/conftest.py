import pytest


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    """The file in which the odd environments note each instance."""
    path = tmp_path / "ledger"
    monkeypatch.setenv("LEDGER", str(path))
    return path
