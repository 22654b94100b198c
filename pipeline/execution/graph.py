"""A Dask graph under construction."""

import sys
import uuid
from collections import Counter
from collections.abc import Callable
from typing import Any

from dask.task_spec import DataNode, GraphNode, Task, TaskRef

from jostle.pipeline.execution.pickling import Parcel, packed
from jostle.pipeline.execution.profiler import guard_profiler
from jostle.pipeline.execution.threads import one_thread

_SMALL_BYTES = 50_000


class Graph:
    """Keys are unique to one graph, so runs that share a scheduler cannot meet."""

    def __init__(self) -> None:
        self.nodes: dict[Any, GraphNode] = {}
        self.work: dict[Any, int] = {}  # How far each task moves the progress bar.
        self.receivers: dict[Any, Callable[[Any], None]] = {}
        """What the client does with a task's result when it comes."""
        self.fitting: list[Any] = []  # The tasks that run the user's estimator.
        self.early: set[Any] = set()  # Long tasks, which begun last would leave threads idle.
        self._token = uuid.uuid4().hex
        self._shared: dict[int, Any] = {}  # By the value's id, its key.

    def share(self, value: Any) -> TaskRef:
        """Send a value once, however many tasks use it. Unlike scattered data, it survives."""
        if id(value) not in self._shared:
            key = self._key("shared")
            self.nodes[key] = DataNode(key, value)
            self._shared[id(value)] = key
        return TaskRef(self._shared[id(value)])

    def add(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        work: int = 0,
        fits: bool = False,
        early: bool = False,
        then: Callable[[Any], None] | None = None,
    ) -> TaskRef:
        """A task. Arguments that are references become its dependencies."""
        key = self._key(function.__name__.strip("_").replace("_", "-"))
        self.nodes[key] = Task(key, call, function, *arguments)
        if work:
            self.work[key] = work
        if fits:
            self.fitting.append(key)
        if early:
            self.early.add(key)
        if then is not None:
            self.receivers[key] = then
        return TaskRef(key)

    def shared(self) -> dict[Any, Any]:
        return {key: node.value for key, node in self.nodes.items() if isinstance(node, DataNode)}

    def pack(self, workers: int) -> None:
        """Make what is shared fit to travel. A small value goes inside the few tasks that use it.

        Dask would pile so few tasks on the worker that holds the value, until others steal them.
        """
        parcels = packed(self.shared())
        users = Counter(key for node in self.nodes.values() for key in node.dependencies)
        inside: dict[Any, Any] = {}
        for key, parcel in parcels.items():
            self.nodes[key] = DataNode(key, parcel)
            if users[key] <= 2 * workers and len(parcel.content) <= _SMALL_BYTES:
                inside[key] = self.nodes.pop(key)
        self.nodes = {key: node.substitute(inside) for key, node in self.nodes.items()}

    def with_ends(self) -> tuple[dict[Any, GraphNode], dict[Any, Any]]:
        """All nodes with an empty task after each wanted one, and which task each of those follows.

        Schedulers are asked for the ends, since asking for a result keeps it in memory.
        """
        ends = {(f"done-{key[0]}", key[1]): key for key in {**self.work, **self.receivers}}
        return self.nodes | {end: Task(end, _done, TaskRef(key)) for end, key in ends.items()}, ends

    def _key(self, name: str) -> tuple[str, int]:
        return f"{name}-{self._token}", len(self.nodes)


def renamed(nodes: dict[Any, GraphNode], key: Any) -> tuple[dict[Any, GraphNode], Any]:
    """The nodes that `key` needs, under keys that no scheduler has seen, and its own new key."""
    token = uuid.uuid4().hex
    names = dict[Any, Any]()
    wanted = [key]
    while wanted:
        each = wanted.pop()
        if each not in names:
            names[each] = (*each, token)
            wanted += nodes[each].dependencies
    return {new: nodes[old].substitute(names, key=new) for old, new in names.items()}, names[key]


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """What every task does."""
    if "distributed" in sys.modules:  # This may be a worker that joined late.
        guard_profiler()
    with one_thread():
        return function(*(each.value if isinstance(each, Parcel) else each for each in arguments))


def _done(_: Any) -> None:
    """Depends on a result, and keeps nothing of it."""
