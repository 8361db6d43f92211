"""`save`, `savez`, `load`, `loadtxt` and `savetxt`."""

import io
import pickle

import numpy as np
import pytest
from support import DTYPES, ROOT, assert_same, sample

import afarray as af
import afarray.numpy as xp

MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)


def written(save, *args, **kwargs):
    file = io.BytesIO()
    save(file, *args, **kwargs)
    file.seek(0)
    return file


def test_the_bytes_are_numpys(real_backend):
    for dtype in DTYPES:
        for shape in ((), (0, 2), (2, 3)):
            host = sample(shape, dtype)
            file = written(xp.save, xp.asarray(host))
            assert file.getvalue() == written(np.save, host).getvalue()
            loaded = xp.load(file)
            assert loaded.device is real_backend
            assert_same(loaded, host)


def test_what_one_backend_saves_opens_on_the_active_one(real_backend, tmp_path):
    x = xp.asarray(MATRIX)
    xp.save(tmp_path / "x", x)
    xp.savez(tmp_path / "x", x=x)
    data = pickle.dumps(x)
    with af.use_backend("cpu") as cpu, xp.load(tmp_path / "x.npz") as archive:
        for loaded in (xp.load(tmp_path / "x.npy"), archive["x"], pickle.loads(data)):
            assert loaded.device is cpu
            assert_same(loaded + 1, MATRIX + 1)


@pytest.mark.parametrize("save", [xp.savez, xp.savez_compressed, np.savez, np.savez_compressed])
def test_archives(save, tmp_path):
    x = xp.asarray(MATRIX)
    save(tmp_path / "all.npz", x, rows=list(x), out=x.T, names=["a", "b"])
    with xp.load(tmp_path / "all.npz") as archive, np.load(tmp_path / "all.npz") as theirs:
        assert archive.files == list(archive) == theirs.files
        assert (len(archive), "rows" in archive, "other" in archive) == (4, True, False)
        for name, expected in {"arr_0": MATRIX, "rows": MATRIX, "out": MATRIX.T}.items():
            assert isinstance(archive[name], af.Array)
            assert_same(archive[name], expected)
            assert_same(theirs[name], expected)
        assert archive["names"].tolist() == ["a", "b"]
        with pytest.raises(KeyError, match="other"):
            archive["other"]


def test_foreign_layouts_and_memory_maps(tmp_path):
    np.save(tmp_path / "x.npy", np.asfortranarray(MATRIX.astype(">f4")))
    for mode in (None, "r"):
        assert_same(xp.load(tmp_path / "x.npy", mode) + 0, MATRIX)


class Planted:
    loads = 0

    def __reduce__(self):
        return count_load, ()


def count_load():
    Planted.loads += 1
    return "unpickled"


def test_load_never_unpickles_by_default():
    objects, before = np.array([Planted()]), Planted.loads
    for read in (
        lambda: xp.load(written(np.save, objects)),
        lambda: xp.load(written(np.savez, objects))["arr_0"],
        lambda: xp.load(io.BytesIO(pickle.dumps(Planted()))),
    ):
        with pytest.raises(ValueError, match="allow_pickle"):
            read()
    assert Planted.loads == before
    assert xp.load(written(np.save, objects), allow_pickle=True).tolist() == ["unpickled"]


@pytest.mark.parametrize("save", [xp.save, xp.savez, xp.savez_compressed])
def test_what_load_would_refuse_is_not_saved(save, tmp_path):
    path = tmp_path / ("x.npy" if save is xp.save else "x.npz")
    with pytest.raises(ValueError, match=r"this dict .* allow_pickle=True"):
        save(path, arr={"a": 1})
    assert not path.exists()
    save(path, arr={"a": 1}, allow_pickle=True)
    loaded = xp.load(io.BytesIO(path.read_bytes()), allow_pickle=True)
    assert (loaded if save is xp.save else loaded["arr"]).item() == {"a": 1}


def test_bad_files_and_arrays(tmp_path):
    path = tmp_path / "x.npy"
    with pytest.raises(FileNotFoundError):
        xp.load(path)
    xp.save(path, MATRIX)
    with pytest.raises(ValueError, match="EOF"):
        xp.load(io.BytesIO(path.read_bytes()[:-1]))
    for save in (xp.save, xp.savetxt, np.save):
        with pytest.raises(TypeError, match="traced"):
            af.jit(lambda x, save=save: save(path, x))(MATRIX)
    assert_same(xp.load(path), MATRIX)


def test_text(real_backend, tmp_path):
    host, path = sample((3, 2), "float64"), tmp_path / "x.csv"
    xp.savetxt(path, xp.asarray(host), delimiter=",", header="a,b")
    assert path.read_bytes() == written(np.savetxt, host, delimiter=",", header="a,b").getvalue()
    loaded = xp.loadtxt(path, delimiter=",")
    assert loaded.device is real_backend
    assert_same(loaded, host)
    path.write_text('\ufeffname;n;m\r\n"a;b";1;2\r\nc;3;4\r\nd;5;6\r\n', "utf-8", newline="")
    options = {"encoding": "utf-8-sig", "quotechar": '"', "max_rows": 2, "unpack": True}
    columns = xp.loadtxt(path, xp.int8, delimiter=";", skiprows=1, usecols=(1, 2), **options)
    assert_same(columns, np.int8([[1, 3], [2, 4]]))
    with pytest.raises(ValueError, match=r"'x'.*row 1, column 2"):
        xp.loadtxt(["1 2", "3 x"])


def test_stored_files_open(real_backend):
    assert_same(xp.load(ROOT / "tests/data/matrix_v1.npy"), MATRIX)
    with xp.load(ROOT / "tests/data/arrays_v1.npz") as archive:
        assert_same(archive["arr_0"], MATRIX)
        assert_same(archive["key"], af.random.key(7))
