"""What a check raises."""

from gpulab import tracebacks
from gpulab.errors import Error


class CheckFailed(Error, AssertionError):
    """An answer to an exercise is wrong."""

    def _render_traceback_(self) -> list[str]:
        # The message already quotes the student's lines.
        return tracebacks.render(self, str(self))


class NotStarted(CheckFailed):
    """The code of the exercise called `exercise` is needed, and is still as it was handed out."""

    def __init__(self, message: str, exercise: str = "") -> None:
        super().__init__(message)
        self.exercise = exercise
