"""What the widgets share: controls above a drawing, and a still picture for saved notebooks."""

import base64
import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets

from gpulab.core.device import current_backend, using
from gpulab.core.kernel import Kernel
from gpulab.errors import ArgumentError, Error
from gpulab.workbook.widgets import still
from gpulab.workbook.widgets.scene import NO_CELL, WIDTH, Note, Scene


class Drawing(anywidget.AnyWidget):
    """Paints a scene. Python answers for the cell that the pointer or the arrow keys are on."""

    # As text: given paths, anywidget would watch the files wherever gpulab is an editable install.
    _esm = Path(__file__).with_name("drawing.js").read_text(encoding="utf-8")
    _css = Path(__file__).with_name("drawing.css").read_text(encoding="utf-8")

    scene = traitlets.Dict().tag(sync=True)
    busy = traitlets.Unicode().tag(sync=True)
    pointer = traitlets.List(traitlets.Int()).tag(sync=True)  # a map and a cell, or nothing
    answer = traitlets.Dict().tag(sync=True)


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """A subclass makes its controls, calls `_start`, and works out each scene in `_compose`."""

    def __init__(self, title: str, kernel: Kernel) -> None:
        if not isinstance(kernel, Kernel):
            advice = "a kernel, such as module.name or module.name[32]"
            raise ArgumentError(f"The {title.lower()} needs {advice}, not {kernel!r}.")
        super().__init__(layout={"max_width": f"{WIDTH + 30}px"})
        self.add_class("gpulab-panel")
        self._title = f"{title}: {kernel.name}"
        self._kernel = kernel
        self._backend = current_backend()  # a slider moves long after a `with gl.use` has ended
        self._controls: dict[str, Any] = {}
        self._drawing = Drawing()
        self._scene = Scene([])
        self._is_held = False

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each control."""
        return {name: control.value for name, control in self._controls.items()}

    @property
    def text(self) -> str:
        """What the widget says in words."""
        notes = (part for note in self._scene.notes for part in (note.text, note.code) if part)
        return "\n".join([*notes, *("  ".join(cells) for cells, _ in self._scene.table[1:])])

    def set(self, **settings: Any) -> None:
        """Moves the controls, which have the names in `settings`."""
        self._move(settings)
        self._refresh()

    def __repr__(self) -> str:
        return f"<{self._title}>"

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        shown = [each for each in self._controls.values() if each.layout.display != "none"]
        values = [f"{each.description}: {getattr(each, 'label', each.value)}" for each in shown]
        png, width = still.paint(self._title, values, self._drawing.scene)
        data = super()._repr_mimebundle_(**options)
        data |= {"text/plain": repr(self), "image/png": base64.b64encode(png).decode()}
        inner: Any = self._drawing._repr_mimebundle_()  # Colab needs anywidget's metadata
        # The mark tells the JupyterLab extension that the picture can stand in for the widget.
        return data, {**inner[1], "image/png": {"width": width}, "gpulab": {"still": True}}

    def _compose(self) -> Scene:
        raise NotImplementedError

    def _start(self, *buttons: Any) -> None:
        """Draws the first scene. Arguments that no setting could mend raise here."""
        with self._held():
            self._show(self._compose())
        for control in self._controls.values():
            control.observe(lambda _: None if self._is_held else self._refresh(), "value")
        self._drawing.observe(lambda _: self._answer(), "pointer")
        self._drawing.on_msg(lambda _, place, buffers: self._choose(*place))
        controls = [*self._controls.values(), *buttons]
        self.children = [ipywidgets.Box(controls, layout={"flex_flow": "row wrap"}), self._drawing]

    def _move(self, settings: Mapping[str, Any]) -> None:
        for name, value in settings.items():
            if name not in self._controls:
                raise ArgumentError(f"There is no {name}, only {', '.join(self._controls)}.")
            allowed = _allowed(self._controls[name])
            if value not in allowed:
                span = f"{allowed[0]} to {allowed[-1]}" if isinstance(allowed, range) else allowed
                raise ArgumentError(f"{name} can be {span}, not {value!r}.")
        with self._held():
            for name, value in settings.items():
                allowed = _allowed(self._controls[name])
                self._controls[name].value = allowed[allowed.index(value)]

    def _refresh(self) -> None:
        self._drawing.busy = "Running…"
        try:
            with self._held():
                self._show(self._compose())
        except Exception as error:  # from a callback, a traceback would go to a log nobody reads
            self._show(Scene([Note.of_problem(reason(error))]))
        finally:
            self._drawing.busy = ""

    @contextlib.contextmanager
    def _held(self) -> Iterator[None]:
        """Controls that move in this block do not draw again."""
        before, self._is_held = self._is_held, True
        try:
            with using(self._backend):
                yield
        finally:
            self._is_held = before

    def _show(self, scene: Scene) -> None:
        self._scene = scene
        with self._drawing.hold_sync():
            self._drawing.scene = scene.as_json()
            self._answer()

    def _item(self, number: int, cell: int) -> int:
        """The browser may still point into a scene that has been replaced."""
        maps = self._scene.maps
        is_there = number < len(maps) and cell < maps[number].items.size
        return int(maps[number].items.flat[cell]) if is_there else NO_CELL

    def _answer(self) -> None:
        place, maps = self._drawing.pointer, self._scene.maps
        if not place or (item := self._item(*place)) == NO_CELL:
            self._drawing.answer = {}
            return
        answer = maps[place[0]].explain(item)
        marks = [each.cells_of(answer.marks.get(each.title, ())) for each in maps]
        self._drawing.answer = {"text": answer.text, "marks": marks}

    def _choose(self, number: int, cell: int) -> None:
        item = self._item(number, cell)
        if item != NO_CELL and (choose := self._scene.maps[number].choose):
            choose(item)


def slider(description: str, value: int, low: int, high: int) -> Any:
    return ipywidgets.IntSlider(value, min=low, max=high, description=description)


def reason(error: Exception) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def _allowed(control: Any) -> range | list[Any]:
    if isinstance(control, ipywidgets.IntSlider):
        return range(control.min, control.max + 1)
    return [each[1] if isinstance(each, tuple) else each for each in control.options]
