"""Launches that are recorded once, and then replayed for the cost of one."""

from collections.abc import Callable
from typing import Self

from gpulab.backends.lock import locked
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

    @locked
    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        recording.reset(self._token)
        captured, backend = self._recording, self._recording.backend
        if not failure:
            build = backend.in_sequence if captured.needs_the_host else backend.as_graph
            self._replay = build(captured.steps)

    @locked
    def __call__(self) -> None:
        if self._replay is None:
            raise Error("Record the graph first, in a block `with gl.Graph() as graph:`.")
        if outer := recording.get():
            for step in self._recording.steps:
                outer.add(self._recording.backend, step)
            for compilation, program in self._recording.programs.items():
                outer.use(compilation, program)
            outer.keepalive.append(self._recording)
            outer.needs_the_host |= self._recording.needs_the_host
        else:
            for compilation, program in self._recording.programs.items():
                compilation.activate(self._recording.backend, program)
            self._replay()

    def __repr__(self) -> str:
        captured = self._recording
        return f"<Graph of {len(captured.steps)} steps on {captured.backend.device.name}>"
