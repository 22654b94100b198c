"""Each package says what it is for, and each thing has one name and one place."""

import ast
import re
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from helpers import ROOT
from sklearn.base import BaseEstimator
from sklearn.utils import all_estimators

import jostle
from jostle.storage.store.variables import STATISTICS
from jostle.tasks.statistics import summaries

FILES = [path for top in ("tasks", "storage", "pipeline") for path in (ROOT / top).rglob("*.py")]


def test_a_package_says_what_it_is_for():
    for folder in {path.parent for path in FILES}:
        assert ast.get_docstring(ast.parse((folder / "__init__.py").read_text(encoding="utf-8")))


def test_no_class_name_is_used_twice():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in FILES)
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []


def test_every_statistic_has_its_file_and_its_row():
    files = {path.stem for path in Path(summaries.__file__).parent.glob("[a-z]*.py")}
    assert files == set(STATISTICS)


# An engine may look at itself, and the store describes any object without knowing what it is.
MAY_PROBE = (
    "tasks/fitting/traits/",
    "tasks/engines/",
    "storage/store/description.py",
    "storage/store/own_code.py",
)
# These read the signatures of commands, schemes and documented functions.
OTHER_SIGNATURES = ("pipeline/cli/flags.py", "pipeline/settings/schemes.py", "jostle/_docs.py")
ESTIMATOR_VARIABLE = re.compile(r"(\w+_)?(model|estimator|clusterer|pipeline|step|steps|picker)")


@cache
def estimator_classes():
    """The names of scikit-learn's and jostle's estimators, and of all their base classes."""
    own = [getattr(jostle, name) for name in jostle.__all__]
    kinds = [kind for kind in own if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
    kinds += [kind for _, kind in all_estimators()]
    return {base.__name__ for kind in kinds for base in kind.__mro__} - {"object"}


@cache
def estimator_attributes():
    """The methods and parameters of clusterers, mixtures and pipelines."""
    kinds = [kind for _, kind in all_estimators("cluster")]
    kinds += [jostle.GaussianMixture, jostle.MixtureSearch, jostle.LatentClass, jostle.KMedoids]
    names = {name for kind in kinds for name in (*dir(kind), *kind._get_param_names())}
    names = {name for name in names if not name.startswith("__")}
    return names | {"steps", "named_steps", "transformers", "__sklearn_tags__"}


def name_of(node):
    """The last name in `a.b`, `a.b[0]` or `a.b()`, and "" for any other expression."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(value=inner) | ast.Call(func=inner):
            return name_of(inner)
    return ""


def is_estimator(node):
    return bool(ESTIMATOR_VARIABLE.fullmatch(name_of(node)))


def is_class_name(node):
    """Whether it is `class_name(x)`, `type(x).__name__` or `x.__class__.__name__`."""
    if isinstance(node, ast.Attribute) and node.attr == "__name__":
        return name_of(node.value) in ("type", "__class__")
    return isinstance(node, ast.Call) and name_of(node) == "class_name"


def names_a_class(node):
    return any(name_of(each) in estimator_classes() for each in ast.walk(node))


def names_an_attribute(node):
    """Whether it is the name of something that estimators have, or get by being fitted."""
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return False
    return node.value in estimator_attributes() or bool(re.fullmatch(r"[a-z]\w*_", node.value))


def is_probe(node, signatures_allowed):
    """Whether the expression asks what an estimator is or has.

    Source has no types, so it goes by the variable's name, and by the class or attribute asked for.
    """
    match node:
        case ast.Call(func=function, args=[subject, *rest]):
            match name_of(function), rest:
                case ("hasattr", [attribute]) | ("getattr", [attribute, _]):
                    return is_estimator(subject) or names_an_attribute(attribute)
                case ("isinstance" | "issubclass", [kind]):
                    described = name_of(kind) in ("dict", "list")  # As a store holds a step.
                    return names_a_class(kind) or (is_estimator(subject) and not described)
                case ("type", []):
                    return is_estimator(subject)
                case ("signature", _):
                    return not signatures_allowed
                case ("get_tags" | "has_fit_parameter" | "is_clusterer", _):
                    return True
                case ("startswith" | "endswith", _) if isinstance(function, ast.Attribute):
                    return is_class_name(function.value)
        case ast.Attribute(attr="__sklearn_tags__"):
            return True
        case ast.Attribute(value=subject, attr="__class__" | "__module__"):
            return is_estimator(subject)
        case ast.Compare(left=left, comparators=[right]):
            if name_of(left) in ("type", "__class__"):
                return names_a_class(right)
            if name_of(right) in ("vars", "dir", "__dict__"):
                return names_an_attribute(left)
            return is_class_name(left) or name_of(right) == "get_params"
        case ast.MatchClass(cls=kind):
            return names_a_class(kind)
    return False


def probes_in(source, signatures_allowed=False):
    found = (node for node in ast.walk(ast.parse(source)) if is_probe(node, signatures_allowed))
    return [f"line {node.lineno}: {ast.unparse(node)}" for node in found]


def test_only_traits_asks_what_an_estimator_is_or_can_do():
    found = {}
    for path in [*FILES, *(ROOT / "jostle").glob("*.py")]:
        name = path.relative_to(ROOT).as_posix()
        probes = probes_in(path.read_text(encoding="utf-8"), name in OTHER_SIGNATURES)
        if probes and not name.startswith(MAY_PROBE):
            found[name] = probes
    assert found == {}


@pytest.mark.parametrize(
    "source",
    [
        "hasattr(recipe.model, name)",
        "hasattr(first, 'predict')",
        "hasattr(each, 'labels_')",
        "getattr(first, 'metric', None)",
        "getattr(steps[0], name, None)",
        "isinstance(first, SimpleImputer)",
        "isinstance(first, cluster.KMeans | jostle.Leiden)",
        "isinstance(model, umap.UMAP)",
        "issubclass(kind, ClusterMixin)",
        "type(first) is StandardScaler",
        "type(step).__module__",
        "model.__class__",
        "type(first).__name__.endswith('Scaler')",
        "class_name(first) == 'KMeans'",
        "'metric' in first.get_params()",
        "'labels_' in vars(first)",
        "inspect.signature(first.fit)",
        "get_tags(first)",
        "first.__sklearn_tags__()",
        "has_fit_parameter(first, 'sample_weight')",
        "match first:\n    case KMeans(): pass",
    ],
)
def test_a_probe_is_noticed(source):
    assert probes_in(source)


@pytest.mark.parametrize(
    "source",
    [
        "hasattr(data, 'toarray')",
        "isinstance(column, pd.Series)",
        "getattr(scheme, 'strata', None)",
        "getattr(model, name)",
        "f'{type(error).__name__}: {error}'",
        "f'{class_name(model)} gives no labels'",
    ],
)
def test_other_duck_typing_is_no_probe(source):
    assert probes_in(source) == []
