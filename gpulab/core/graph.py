"""Launches that are recorded once, and then replayed for the cost of one."""

from collections.abc import Callable
from typing import Self

from gpulab.core.device import current_backend
from gpulab.core.recording import Recording, recording, refuse_in_a_graph
from gpulab.errors import Error


class Graph:
    """`with gl.Graph() as step:` records work without running it. Each `step()` then runs it all.

    A replay uses the same arrays and the same numbers as the recording, so new input must be
    written into those arrays. The graph keeps them alive.
    """

    def __init__(self) -> None:
        self._recording = Recording(current_backend())
        self._replay: Callable[[], None] | None = None

    def __enter__(self) -> Self:
        refuse_in_a_graph("the recording of another")
        self._recording, self._replay = Recording(current_backend()), None
        self._token = recording.set(self._recording)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        recording.reset(self._token)
        noted = self._recording
        if not failure:
            join = noted.backend.in_turn if noted.needs_the_host else noted.backend.as_graph
            self._replay = join(noted.steps)

    def __call__(self) -> None:
        if self._replay is None:
            raise Error("Record the graph first, in a block `with gl.Graph() as graph:`.")
        if outer := recording.get():
            for step in self._recording.steps:
                outer.add(self._recording.backend, step)
            outer.kept.append(self._recording)
            outer.needs_the_host |= self._recording.needs_the_host
        else:
            self._replay()

    def __repr__(self) -> str:
        noted = self._recording
        return f"<Graph of {len(noted.steps)} steps on {noted.backend.device.name}>"
