"""Short tracebacks for notebooks: the user's own lines and the message."""

import linecache
import sys
import textwrap
import traceback
from pathlib import Path

_WIDTH = 80  # JupyterLab would break a longer line in the middle of a word
_MAX_FRAMES, _MAX_LINES = 10, 6  # of a traceback, and of one statement
_PACKAGE = Path(__file__).parent
_LIBRARIES = {"gpulab", "IPython", "ipykernel", *sys.stdlib_module_names}


def render(error: BaseException, text: str) -> list[str]:
    """What IPython shows for an error: `text`, or under `%xmode Verbose` the whole traceback."""
    from IPython.core.getipython import get_ipython

    if formatter := getattr(get_ipython(), "InteractiveTB", None):
        if formatter.mode == "Verbose":
            return formatter.structured_traceback(type(error), error, error.__traceback__)
        formatter.tb = error.__traceback__  # where %debug starts
    return [wrap(text)]


def summary(error: BaseException, message: str | None = None) -> str:
    """The user's own lines, and then the error's name and message."""
    name = next(each.__name__ for each in type(error).__mro__ if not each.__name__.startswith("_"))
    parts = [str(error) if message is None else message, *getattr(error, "__notes__", ())]
    return own_lines(error) + ": ".join(filter(None, [name, "\n".join(parts)]))


def own_lines(error: BaseException) -> str:
    """The statements of the user's code that led to an error, outermost first."""
    frames = [frame for frame, is_own in _frames(error) if is_own]
    return "".join(map(_quote, frames[-_MAX_FRAMES:]))


def came_from_gpulab(error: BaseException) -> bool:
    """Whether the user's innermost statement was in a call to gpulab."""
    for frame, is_own in reversed(_frames(error)):
        if is_own or Path(frame.filename).is_relative_to(_PACKAGE):
            return not is_own
    return False


def went_through_gpulab(error: BaseException) -> bool:
    """Also true if gpulab had called back into the user's code, as a check does."""
    return any(Path(frame.filename).is_relative_to(_PACKAGE) for frame, _ in _frames(error))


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


def _frames(error: BaseException) -> list[tuple[traceback.FrameSummary, bool]]:
    """Each frame, and whether it is the user's own."""
    summaries = traceback.extract_tb(error.__traceback__)
    modules = (f.f_globals.get("__name__") for f, _ in traceback.walk_tb(error.__traceback__))
    return [(f, _is_own(f, str(module))) for f, module in zip(summaries, modules, strict=False)]


def _is_own(frame: traceback.FrameSummary, module: str) -> bool:
    return not (
        module.partition(".")[0] in _LIBRARIES
        or {"site-packages", "dist-packages"} & {*Path(frame.filename).parts}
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
