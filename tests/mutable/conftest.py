import pytest

from afarray.mutable import cells


@pytest.fixture(params=[0, 6, cells.SMALL], ids=["device", "mixed", "host"])
def placement(request, monkeypatch):
    """Run small examples as large ones would, as a mixture, and as they are."""
    monkeypatch.setattr(cells, "SMALL", request.param)
    return request.param


@pytest.fixture
def on_device(monkeypatch):
    monkeypatch.setattr(cells, "SMALL", 0)
