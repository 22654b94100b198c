"""A store is never taken for another study's, and an edit that changes nothing is no obstacle."""

import json
import shutil
import sys
from dataclasses import dataclass, field
from types import ModuleType

import pytest
import released
from helpers import ROOT, files_in, iris_frame
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import jostle
from jostle.storage.store.description import Description

pytestmark = pytest.mark.slow

VALUES = iris_frame().iloc[:, :4].to_numpy()


def study(*steps, kind=jostle.Study, resamples=2, **settings):
    pipeline = make_pipeline(*steps, jostle.KMeans(3))
    return kind(pipeline, resamples=resamples, starts=1, reference_starts=1, **settings)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "run.zarr"


@pytest.fixture
def script(monkeypatch):
    """Runs a user's module afresh, and gives its `step`, or its function `f` as one."""

    def run(text):
        monkeypatch.setitem(sys.modules, "mine", module := ModuleType("mine"))
        exec(f"from sklearn.base import *\nfrom types import *\n{text}", vars(module))
        return getattr(module, "step", None) or FunctionTransformer(module.f)

    return run


STEP = """
class Step(TransformerMixin, BaseEstimator):
    POWER = {0}
    def fit(self, X, y=None): return self
    def transform(self, X): return X ** self.POWER * {1}
step = Step()
"""


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("def f(x, *, p={}): return x**p", "mine.f()"),
        ("def f(x, p={}): return x**p", "mine.f()"),
        ("C = dict(p={})\ndef f(x): return x ** C['p']", "C changed"),
        ("C = SimpleNamespace(p={})\ndef f(x): return x**C.p", "C changed"),
        ("C = ModuleType('c'); C.p = {}\ndef f(x): return x**C.p", "p changed"),
        ("def g(x): return x**{}\ndef f(x): return g(x)", "g()"),
        ("P = {}\ndef f(x): return x * [x**P for _ in 'a'][0]", "P changed"),
        ("def make(p): return lambda x: x**p\nf = make({})", "p in mine.make"),
        ("import functools\n@functools.cache\ndef p(): return {}\nf = lambda x: x ** p()", "p "),
        ("class F:\n def __call__(s, x): return x**s._p\nf = F(); f._p = {}", "mine.F"),
        ("class F:\n def go(s, x): return x**s.p\no = F(); o.p = {}; f = o.go", "mine.F.go"),
        ("P = {}\ndef f(x):\n global P\n P = float(P)\n return x**P", "P changed"),
        ("def f(x): return x**f.p\nf.p = {}", "mine.f()"),
        ("import pandas\nS = pandas.Series(1, [{}])\ndef f(x): return x ** S.index[0]", "S "),
        (
            "import functools, numpy\nclass F:\n def __call__(s, x): return x**s.p\n"
            "f = functools.update_wrapper(F(), numpy.exp); f.p = {}",
            "changed",
        ),
        ("import mine; Q = {}\ndef f(x):\n from mine import Q\n return x**Q", "Q changed"),
        (STEP.format("{}", 1), "Step.POWER"),
        (STEP.format(1, "{}"), "Step.transform()"),
    ],
    ids=lambda value: value[:40],
)
def test_an_edit_of_the_users_code_or_of_what_it_reads_is_refused(script, store, text, named):
    jostle.run(study(script(text.format(1))), VALUES, store=store)
    before = files_in(store)
    with pytest.raises(jostle.InputError, match="another study") as refusal:
        jostle.run(study(script(text.format(4))), VALUES, store=store)
    assert named in str(refusal.value)
    assert files_in(store) == before
    grown = jostle.run(study(script(text.format(1)), resamples=3), VALUES, store=store)
    assert grown.fits.sizes["sample"] == 3


@pytest.mark.parametrize(
    "edits",
    [
        ['def f(x):\n "One."\n return x', '\n\ndef f(x):\n "Two."\n # Why.\n return x'],
        [
            "def f(x): return x if x is not None else 0",
            'def f(x):\n "A."\n return x if x is not None else 0',
        ],
        [STEP.format(1, 1), STEP.format(1, 1).replace("    POWER", '    "Words."\n    POWER')],
        [f"A = SimpleNamespace(p=2, resamples={n})\nf = lambda x: x**A.p" for n in (2, 3)],
        [f"D = dict({each})\nf = lambda x: x ** D['a']" for each in ("a=1, b=2", "b=2, a=1")],
        ["import logging\nL = logging.getLogger('a')\ndef f(x):\n L.debug('')\n return x"] * 2,
    ],
)
def test_docstrings_and_what_the_code_does_not_read_are_no_part_of_a_study(script, store, edits):
    for resamples, text in enumerate(edits, 2):
        result = jostle.run(study(script(text), resamples=resamples), VALUES, store=store)
    assert result.fits.sizes["sample"] == 3


@pytest.mark.parametrize(
    "text",
    [
        "CALLS = {'n': 0}\ndef f(x):\n CALLS['n'] += 1\n return x",
        "SEEN = []\ndef f(x):\n SEEN.append(len(x))\n return x",
        "N = 0\ndef f(x):\n global N\n N += 1\n return x",
    ],
)
def test_nor_is_what_the_code_counts_as_it_runs(script, store, text):
    step = script(text)
    for resamples in (2, 3):
        result = jostle.run(study(step, resamples=resamples), VALUES, store=store)
    assert result.fits.sizes["sample"] == 3


def test_a_step_that_was_fitted_beforehand_counts_with_its_fit(store):
    def frozen(rows):
        return study(FunctionTransformer(PCA(2).fit(VALUES[:rows]).transform))

    jostle.run(frozen(150), VALUES, store=store)
    assert jostle.run(frozen(150), VALUES, store=store).complete
    with pytest.raises(jostle.InputError, match="another study"):
        jostle.run(frozen(60), VALUES, store=store)
    codes = [Description(FrozenEstimator(PCA(2).fit(VALUES[:n]))).code for n in (150, 150, 60)]
    assert codes[0] == codes[1] != codes[2]


def test_a_store_that_recorded_too_little_of_a_function_is_judged_by_its_fits(
    tmp_path, monkeypatch
):
    shutil.unpack_archive(ROOT / "tests/stores/runs-1.zip", tmp_path)
    monkeypatch.setitem(released.power.__kwdefaults__, "p", 4)
    with pytest.raises(jostle.InputError, match="other fits than the stored ones"):
        jostle.run(released.own_function(), iris_frame(), store=tmp_path / "function.zarr")


def first_release(root):
    """The record as it was then, for a function of the script."""
    root.pop("code")
    steps = study(FunctionTransformer(sys.modules["mine"].f)).estimator
    root["study"]["steps"] = Description(list(steps), spelt_out=True).json


def test_it_still_refuses_what_it_did_record_and_takes_a_function_that_is_random(script, store):
    text = "import numpy\nR = numpy.random.default_rng(0)\nTOP = {}\n"
    text += "def f(x): return numpy.minimum(x, TOP) + R.normal(size=x.shape)"
    jostle.run(study(script(text.format(100))), VALUES, store=store)
    edit_root(store, first_release)
    assert jostle.run(study(script(text.format(100)), resamples=3), VALUES, store=store).complete
    with pytest.raises(jostle.InputError, match="TOP was 100 and is now 50"):
        jostle.run(study(script(text.format(50)), resamples=3), VALUES, store=store)


def test_swept_functions_are_told_apart_and_redone_after_an_edit(script, store):
    def swept(power, **where):
        text = f"C = dict(p={power})\nf = lambda x: x\ng = lambda x: x**2\nh = lambda x: x**C['p']"
        step, module = script(text), sys.modules["mine"]
        sweep = {"func": [module.g, module.h]}
        return jostle.run(study(step), VALUES, sweep=sweep, **where).table("sweep").recurrence

    first = swept(3, store=store)
    assert len(first) == 3
    assert first.tolist() != swept(9, store=store).tolist() == swept(9).tolist()


def edit_root(store, change):
    root = json.loads((store / "zarr.json").read_text())
    change(root["attributes"])
    (store / "zarr.json").write_text(json.dumps(root))


def test_under_another_python_the_fits_decide_too(script, store):
    def older(root):
        root["versions"]["python"] = "3.9.0"
        root["code"] = dict.fromkeys(root["code"], "other bytecode")

    jostle.run(study(script("def f(x): return x")), VALUES, store=store)
    edit_root(store, older)
    assert jostle.run(study(script("def f(x): return x")), VALUES, store=store).complete
    with pytest.raises(jostle.InputError, match="other fits"):
        jostle.run(study(script("def f(x): return 2 * x")), VALUES, store=store)


def test_a_parameter_that_the_record_lacks_may_only_have_its_default(store, tmp_path):
    frame = iris_frame()
    jostle.run(study(StandardScaler()), frame, store=store)
    edit_root(store, lambda root: root["study"]["steps"][0].pop("with_std"))
    with pytest.raises(jostle.InputError, match="with_std was absent and is now False"):
        jostle.run(study(StandardScaler(with_std=False)), frame, store=store)
    other = jostle.run(study(StandardScaler(with_std=False)), frame)
    with pytest.warns(jostle.JostleWarning, match="with_std was absent"):
        jostle.compare(store, other)
    assert jostle.compare(store, jostle.run(study(StandardScaler()), frame)).differences == []


@dataclass(frozen=True)
class Later(jostle.Study):
    polish: str = field(default="much", kw_only=True, metadata={"before": "none"})


def test_a_new_default_leaves_an_old_store_as_it_was_and_a_named_value_is_refused(store):
    old = jostle.run(study(), VALUES, store=store)._read().root
    for resamples, named in ((3, {}), (4, {"polish": "none"})):
        grown = jostle.run(study(kind=Later, resamples=resamples, **named), VALUES, store=store)
        assert grown._read().root.fingerprints == old.fingerprints
    with pytest.raises(jostle.InputError, match="polish was None and is now 'some'"):
        jostle.run(study(kind=Later, resamples=4, polish="some"), VALUES, store=store)
    assert jostle.run(study(kind=Later), VALUES)._read().root.study.polish == "much"
