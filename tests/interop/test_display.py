"""What a prompt and a notebook show, and how little of an array they fetch for it."""

import base64
import copy
import io
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from support import DTYPES, ROOT, is_pending, run_script, sample

import afarray as af
import afarray.numpy as xp
from afarray.core.explanation import Explanation, KernelReport

LOWEST, MIDDLE, HIGHEST = (68, 1, 84), (35, 147, 139), (253, 231, 37)
PLAIN_TAGS = set("div span b pre img table thead tbody tr th td details summary".split())


def parse(view):
    """Return a view's elements, having checked that it is well formed and only plain markup."""
    root = ElementTree.fromstring(re.sub(r"(<img [^>]*)>", r"\1/>", view._repr_html_()))
    for element in root.iter():
        assert element.tag in PLAIN_TAGS
        assert set(element.attrib) <= {"style", "class", "colspan", "src", "alt"}
        assert element.get("src", "data:image/png;").startswith("data:image/png;")
    return root


def words(view):
    return "".join(parse(view).itertext())


def cells(x, rows, columns):
    """Return the colour of each cell of an array's heat map."""
    png = base64.b64decode(parse(x).find(".//img").get("src").partition(",")[2])
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
    height, width = pixels.shape[0] // rows, pixels.shape[1] // columns
    colours = pixels[::height, ::width]
    assert (colours.repeat(height, 0).repeat(width, 1) == pixels).all()
    return [list(map(tuple, row)) for row in colours.tolist()]


@pytest.fixture
def downloads(monkeypatch, backend):
    """The size in bytes of each download from the active device."""
    sizes, download = [], backend._driver.download

    def counting(buffer, type):
        sizes.append(type.nbytes)
        return download(buffer, type)

    monkeypatch.setattr(backend._driver, "download", counting)
    return sizes


def assert_prints_as(x, host):
    assert str(x) == str(host)
    values = re.split(r",\s+(?:shape|dtype)=|\)$", repr(host))[0].replace("array", "Array")
    assert re.split(r",\s+(?:shape|dtype)=", repr(x))[0] == values
    assert repr(x).endswith(f"dtype={host.dtype}, device={x.device})")


@pytest.mark.parametrize("dtype", DTYPES)
def test_text_is_numpys(dtype):
    shapes = [(), (0,), (0, 3), (1,), (7,), (1000,), (1001,), (6, 200), (7, 200), (2, 9, 3, 30)]
    for shape in [*shapes, (1100, 1000)]:
        host = sample(shape, dtype)
        assert_prints_as(xp.asarray(host), host)


@pytest.mark.parametrize(
    "options",
    [
        {"edgeitems": 1, "threshold": 5},
        {"edgeitems": 0, "threshold": 5},
        {"edgeitems": 30},
        {"threshold": sys.maxsize, "linewidth": 40},
        {"precision": 2, "suppress": True, "sign": "+"},
        {"formatter": {"float": "<{:.1f}>".format}},
    ],
)
def test_text_follows_the_print_options(options):
    host = sample((50, 70), "float64")
    host[3, 3], host[25, 30], host[0, 1] = 1e30, -1e-30, np.nan  # only what is shown sets the style
    with xp.printoptions(**options):
        assert_prints_as(xp.asarray(host), host)


def test_repr_gives_a_hidden_shape_and_keeps_to_the_line_width():
    assert repr(xp.arange(2000)) == (
        "Array([   0,    1,    2, ..., 1997, 1998, 1999],\n"
        "      shape=(2000,), dtype=int64, device=cpu:0)"
    )
    assert all(len(line) <= 75 for n in range(40) for line in repr(xp.arange(n)).splitlines())


def test_only_what_is_shown_is_fetched(downloads):
    host = sample((2048, 1024))
    x = xp.asarray(host)
    assert_prints_as(x, host)
    assert set(downloads) == {7 * 7 * 4}
    downloads.clear()
    shown = words(x)
    assert sorted(downloads) == [7 * 7 * 4, 64 * 64 * 4]
    assert f"shape (2048, 1024) · float32 · 8 MiB · {x.device} ({x.device.name})" in shown
    assert "x[::32, ::16]" in shown
    assert str(host) in shown
    assert cells(x, 64, 64) == cells(xp.asarray(host[::32, ::16]), 64, 64)


def test_any_thread_backend_and_trace_may_show_an_array(real_backend):
    x = xp.asarray(sample((2048, 1024)))
    expected, seen = (repr(x), x._repr_html_()), []

    def look(y):
        seen.append((repr(x), x._repr_html_()))
        return y

    def elsewhere(kind):
        af.set_backend(kind)
        look(af.jit(look)(xp.asarray(1.0)))
        assert af.get_active_backend() == kind

    with ThreadPoolExecutor(1) as pool:
        list(pool.map(elsewhere, af.get_available_backends()))
    assert seen == [expected] * 2 * af.get_backend_count()


def test_a_library_that_cannot_pick_elements_still_shows_its_arrays():
    run_script(
        """
        af.set_backend_library(af.add_backend_library(sys.argv[1]))
        host = np.arange(10**6)
        x = xp.asarray(host)
        af.set_backend("cpu")
        assert str(x) == str(host) and "library0:0 (NumPy interpreter)" in x._repr_html_()
        """,
        ROOT / "examples/counting_backend.py",
    )


def test_the_heat_map_puts_each_value_in_its_place():
    expected = [[LOWEST, MIDDLE, HIGHEST], [HIGHEST, HIGHEST, LOWEST]]
    steps = np.array([[0, 32, 63], [63, 63, 0]])
    for host in [
        steps,
        steps.astype("float16"),
        (steps * 4 - 128).astype("int8"),
        steps.astype("uint64") + np.uint64(2**64 - 64),
        (steps - 31.5) * 5e306,
        steps * 5e-324,
        steps * -1j,
    ]:
        assert cells(xp.asarray(host), 2, 3) == expected, host
    assert "abs(x)" in words(xp.asarray(steps * 1j))
    assert cells(xp.asarray([True, False]), 1, 2) == [[HIGHEST, LOWEST]]
    assert re.search("False +True", words(xp.asarray([True, False])))
    assert cells(xp.ones(2), 1, 2) == [[LOWEST, LOWEST]]


def test_values_that_are_not_finite_have_colours_of_their_own():
    x = xp.asarray([1, 2, np.nan, np.inf, -np.inf])
    [row] = cells(x, 1, 5)
    assert row[:2] == [LOWEST, HIGHEST]
    assert len(set(row)) == 5
    assert re.search("1 +2 +nan +inf +-inf", words(x))
    assert cells(xp.full(2, np.nan), 1, 2) == [[row[2]] * 2]


def test_the_heat_map_takes_the_two_longest_axes():
    host = sample((2, 100, 30, 3))
    assert "x[0, ::2, :, 0]" in words(xp.asarray(host))
    assert cells(xp.asarray(host), 50, 30) == cells(xp.asarray(host[0, ::2, :, 0]), 50, 30)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_shape_has_a_small_view(dtype):
    for shape in [(), (0,), (3, 0), (1, 1), (5,), (5000,), (5000, 1), (1, 1, 9), (200, 300)]:
        host = sample(shape, dtype)
        x = xp.asarray(host)
        assert f"shape {shape} · {dtype} · " in words(x)
        assert parse(x).find(".//pre").text == str(host)
        assert (parse(x).find(".//img") is not None) == (host.size > 1)
        assert len(x._repr_html_()) < 12_000


def test_keys_and_deferred_arrays_show_their_values():
    assert parse(af.random.key(7)).find(".//pre").text == "7"
    keys = af.random.split(af.random.key(7), 3)
    assert str(np.asarray(keys)) in words(keys)
    host = sample((1024, 1024))
    for show in (repr, words):
        x = xp.asarray(host) + 1
        assert is_pending(x)
        assert show(x) == show(xp.asarray(host + 1))


def test_arrays_without_values_say_so():
    kept, seen = [], []

    def look(x):
        kept.append(x)
        seen.append(words(x))
        return x.sum()

    x = xp.ones((2, 3))
    af.jit(look)(x), af.grad(look)(x), af.vmap(look)(x)
    assert seen == [words(escaped) for escaped in kept]
    assert all(text.startswith("Traced array · shape (") for text in seen)
    af.jit(lambda x: x + 1, donate_argnums=0)(x)
    assert words(x).startswith("Donated array · shape (2, 3) · float64 · 48 bytes · cpu:0")


def test_info_is_a_table_of_what_it_prints():
    report = af.info()
    rows = ["".join(row.itertext()) for row in parse(report).iter("tr")]
    assert [row.startswith("cpucpu:0 (active)") for row in rows if "(active)" in row] == [True]
    for kind in (af.Backend.CPU, af.Backend.OPENCL, af.Backend.CUDA):
        missing = any(row.startswith(f"{kind}not available: ") for row in rows)
        assert missing == (kind not in af.get_available_backends())
    assert copy.deepcopy(report)._repr_html_() == report._repr_html_()


def test_explain_unfolds_to_each_kernels_source():
    report = af.explain(lambda x: xp.tanh(xp.sort(x)).sum(axis=1), xp.ones((8, 8)))
    assert [x.text for x in parse(report).iter("pre")] == [x.source for x in report.kernels]
    assert f"library calls: 1{report.library_calls[0]}" in words(report)
    assert "no whole-array copies" in words(report)


def test_text_is_escaped(monkeypatch):
    text = """R&D <i class="x">it's</i> </div>"""
    device = af.devices("cpu")[0]
    monkeypatch.setattr(device, "name", f"name {text}")
    monkeypatch.setattr(device._library, "path", f"path {text}")
    monkeypatch.setattr(device._driver, "versions", {"version": text})
    assert all(f"{part} {text}" in words(af.info()) for part in ("name", "path", "version"))
    with xp.printoptions(formatter={"all": lambda _: text}):
        assert words(xp.ones(2)).count(text) == 3
    explanation = Explanation((KernelReport(text, text, (), ()),), (text,), refusals=(text,))
    assert words(explanation).count(text) == 4

    comparison = af.compare_backends(lambda: 0)
    failed = type(comparison.rows[0])(device, error=ValueError(text))
    table = parse(type(comparison)((*comparison.rows, failed), device))
    assert [cell.text for cell in table.findall(".//tr")[-1]] == [
        "cpu:0",
        f"name {text}",
        f"ValueError: {text}",
    ]
