import pytest

from afarray.mutable import cells


@pytest.fixture(autouse=True)
def _no_shapes_seen():
    cells._shape_uses.clear()


@pytest.fixture(params=[0, 6, cells.SMALL], ids=["device", "mixed", "host"])
def placement(request, monkeypatch):
    """Run small examples as large ones would, as a mixture, and as they are."""
    monkeypatch.setattr(cells, "SMALL", request.param)
    monkeypatch.setattr(cells, "_FEW_SHAPES", 64 if request.param else 10**6)
    return request.param


@pytest.fixture
def on_device(monkeypatch):
    monkeypatch.setattr(cells, "SMALL", 0)
    monkeypatch.setattr(cells, "_FEW_SHAPES", 10**6)
