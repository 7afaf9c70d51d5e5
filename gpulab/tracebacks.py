"""Short tracebacks for notebooks: the user's own lines and the message."""

import linecache
import sysconfig
import textwrap
import traceback
from pathlib import Path

_WIDTH = 80  # JupyterLab would break a longer line in the middle of a word
_MAX_FRAMES, _MAX_LINES = 10, 6  # of a traceback, and of one statement
_PACKAGE = Path(__file__).parent
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def render(error: BaseException, text: str) -> list[str]:
    """What IPython shows for an error: `text`, or under `%xmode Verbose` the whole traceback."""
    from IPython.core.getipython import get_ipython

    if (shell := get_ipython()) and shell.InteractiveTB.mode == "Verbose":
        return shell.InteractiveTB.structured_traceback(type(error), error, error.__traceback__)
    return [wrap(text)]


def summary(error: BaseException, message: str | None = None) -> str:
    """The user's own lines, and then the error's name and message."""
    name = next(each.__name__ for each in type(error).__mro__ if not each.__name__.startswith("_"))
    parts = [str(error) if message is None else message, *getattr(error, "__notes__", ())]
    return own_lines(error) + ": ".join(filter(None, [name, "\n".join(parts)]))


def own_lines(error: BaseException) -> str:
    """The statements of the user's code that led to an error, outermost first."""
    frames = filter(_is_own, traceback.extract_tb(error.__traceback__))
    return "".join(map(_quote, list(frames)[-_MAX_FRAMES:]))


def came_from_gpulab(error: BaseException) -> bool:
    """Whether the user's innermost statement was in a call to gpulab."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if _is_own(frame):
            return False
        if Path(frame.filename).is_relative_to(_PACKAGE):
            return True
    return False


def is_top_level(frame: traceback.FrameSummary) -> bool:
    """Whether a statement is in no function. Colab's IPython names such a frame after its line."""
    return frame.name.startswith(("<module>", "<cell line"))


def wrap(text: str) -> str:
    """Breaks prose at words. Indented lines are code or tables, and stay as they are."""
    return "\n".join(
        line
        if line.startswith(" ") or len(line) <= _WIDTH
        else textwrap.fill(line, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for line in text.split("\n")
    )


def _is_own(frame: traceback.FrameSummary) -> bool:
    file = Path(frame.filename)
    return not (
        file.is_relative_to(_PACKAGE)
        or file.is_relative_to(_STANDARD_LIBRARY)
        or {"site-packages", "dist-packages"} & {*file.parts}
        or not frame.line
        or frame.line.startswith("get_ipython().run_")  # what IPython turns a magic into
    )


def _quote(frame: traceback.FrameSummary) -> str:
    file, first = Path(frame.filename), frame.lineno or 1
    place = f"  {file.name}, line {first}" if file.is_file() else f"  line {first}"
    place += ":  " if is_top_level(frame) else f" of {frame.name}:  "
    lines = linecache.getlines(frame.filename)[first - 1 : frame.end_lineno or first]
    statement = textwrap.dedent("".join(lines[:_MAX_LINES])).strip()
    return place + statement.replace("\n", "\n" + " " * len(place)) + "\n"
