"""matplotlib and pandas take arrays as they are, and `asarray` takes their data."""

import array

import numpy as np
import pytest
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp

LINE, GRID = np.linspace(0.5, 2, 12), sample((12, 12), "float64")
PLOTS = {
    "plot": lambda axes, x, z: axes.plot(x, z),
    "semilogy": lambda axes, x, z: axes.semilogy(x),
    "scatter": lambda axes, x, z: axes.scatter(x, z[0], s=x, c=z[1]),
    "hist": lambda axes, x, z: axes.hist(z[0], bins=x, weights=x),
    "hist2d": lambda axes, x, z: axes.hist2d(x, z[0]),
    "hexbin": lambda axes, x, z: axes.hexbin(x, z[0], gridsize=4),
    "bar": lambda axes, x, z: axes.bar(x, z[0], yerr=x),
    "errorbar": lambda axes, x, z: axes.errorbar(x, z[0], x),
    "fill_between": lambda axes, x, z: axes.fill_between(x, z[0], z[1], where=x > 1),
    "stackplot": lambda axes, x, z: axes.stackplot(x, z[0], z[1]),
    "step": lambda axes, x, z: axes.step(x, z[0]),
    "stem": lambda axes, x, z: axes.stem(x, z[0]),
    "boxplot": lambda axes, x, z: axes.boxplot(z),
    "violinplot": lambda axes, x, z: axes.violinplot(x),
    "pie": lambda axes, x, z: axes.pie(x),
    "imshow": lambda axes, x, z: axes.imshow(z, vmin=x[0], vmax=x[-1]),
    "pcolormesh": lambda axes, x, z: axes.pcolormesh(x, x, z),
    "contourf": lambda axes, x, z: axes.contourf(x, x, z, levels=x),
    "quiver": lambda axes, x, z: axes.quiver(x, x, z, z),
    "streamplot": lambda axes, x, z: axes.streamplot(x, x, z, z, density=0.2),
    "specgram": lambda axes, x, z: axes.specgram(z.ravel(), NFFT=16, noverlap=8),
    "limits": lambda axes, x, z: (axes.axhline(x[1]), axes.set_ylim(x[0], x[3])),
}


def picture(peer, plot, *data):
    figure = peer("matplotlib.figure").Figure((1, 1), 60)
    canvas = peer("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    axes = figure.add_axes((0, 0, 1, 1))
    plot(axes, *data)
    axes.set_axis_off()
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


@pytest.mark.parametrize("name", PLOTS)
def test_matplotlib_draws_what_it_draws_of_numpys_arrays(peer, name):
    expected = picture(peer, PLOTS[name], LINE, GRID)
    assert expected.min() < 255
    assert_same(picture(peer, PLOTS[name], xp.asarray(LINE), xp.asarray(GRID)), expected)


@pytest.mark.parametrize("name", ["plot", "imshow", "bar"])
def test_matplotlib_takes_arrays_of_every_backend(peer, real_backend, name):
    data = xp.asarray(LINE), xp.asarray(GRID)
    assert_same(picture(peer, PLOTS[name], *data), picture(peer, PLOTS[name], LINE, GRID))


def test_pandas_takes_arrays(peer, real_backend):
    pd = peer("pandas")

    def tables(x, z):
        series, frame = pd.Series(x, copy=True), pd.DataFrame(z, index=x, copy=True)
        series[0] = frame.iloc[0, 0] = 7.0
        frame["new"] = x
        return [
            pd.Series(x),
            pd.DataFrame(z),
            series,
            frame,
            pd.DataFrame({"x": x, "row": z[0]}),
            series + x,
            x - series,
            frame.iloc[:, :12] * x,
            np.hypot(series, x),
            np.hypot(x, series),
        ]

    x = xp.asarray(LINE)
    for ours, theirs in zip(tables(x, xp.asarray(GRID)), tables(LINE, GRID), strict=True):
        assert ours.equals(theirs)
    assert_same(x, LINE)


def test_asarray_takes_pandas_data(peer, real_backend):
    pd = peer("pandas")
    frame = pd.DataFrame({"a": [1, 2], "b": [0.5, 1.5], "c": pd.array([1, None], "Int64")})
    assert_same(xp.asarray(frame[["a", "b"]]), [[1, 0.5], [2, 1.5]])
    assert_same(xp.asarray(frame["c"]), [1, np.nan])
    assert_same(xp.asarray(frame.index), [0, 1])
    assert_same(af.jit(lambda a: a + 1)(frame["a"]), [2, 3])
    with pytest.raises(TypeError, match="Series is not a valid array"):
        xp.asarray(pd.Series(["a"]))


def test_asarray_takes_any_host_layout(real_backend):
    swapped = GRID.astype(">f8")
    records = np.zeros(12, [("flag", "u1"), ("value", ">f8")])
    records["value"] = LINE
    for host in (
        swapped,
        swapped[::-2, 1::3].T,
        records["value"],
        np.broadcast_to(LINE, (2, 12)),
        GRID.tolist(),
        array.array("d", LINE),
    ):
        x = xp.asarray(host)
        assert x.dtype.isnative
        assert_same(x, np.array(host, np.float64))


def test_flat_and_the_keywords_of_astype():
    x = xp.arange(6).reshape(2, 3)
    assert (len(x.flat), x.flat[4], np.asarray(x.flat).tolist()) == (6, 4, [*range(6)])
    with af.item_assignment():
        x.flat[::2] = 9
    assert [int(item) for item in x.flat] == [9, 1, 9, 3, 9, 5]
    assert x.astype(float, order="C", casting="safe").dtype == float
    with pytest.raises(TypeError, match="'safe'"):
        x.astype(np.int8, casting="safe")
