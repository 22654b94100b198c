"""The order in which this process takes a graph's tasks."""

import pytest

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.schedulers import Scheduler


@pytest.mark.parametrize("early", range(4))
def test_an_early_task_begins_first_wherever_it_was_added(early):
    graph, begun = Graph(), []
    for number in range(4):
        graph.add(begun.append, graph.share(number), work=1, early=number == early)
    Scheduler(1, Progress(False)).run(graph, "")
    assert (begun[0], sorted(begun)) == (early, [0, 1, 2, 3])
