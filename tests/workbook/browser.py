"""A real JupyterLab on the loopback address, and a notebook in it that a browser drives."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import pytest
from nbformat import v4

EXTENSION = Path(__file__).parents[2] / "labextension"
HEIGHT = 6000  # of the window, so that JupyterLab has every cell in the page
TIMEOUT = 120  # seconds, since the other tests may have both cores
_BROWSERS = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"]
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@contextlib.contextmanager
def lab_in_a_browser(home: Path):
    """Yields a `Lab` that serves `home`. Make it a module's fixture, since it is slow to start."""
    try:
        from playwright import sync_api
    except ImportError:
        _without_browser()
    sync_api.expect.set_options(timeout=1000 * TIMEOUT)
    with sync_api.sync_playwright() as playwright:
        executable = _find_browser(playwright) or _without_browser()
        browser = playwright.chromium.launch(executable_path=executable)
        with jupyter_lab(home) as (url, token), browser:
            lab = Lab(
                browser.new_page(viewport={"width": 1000, "height": HEIGHT}), home, url, token
            )
            yield lab
            assert lab.errors == [] and lab.foreign_requests == []


def expect(locator):
    from playwright import sync_api

    return sync_api.expect(locator)


def _without_browser():
    # CI must never pass by skipping these.
    (pytest.fail if os.environ.get("GPULAB_REQUIRE_BROWSER") else pytest.skip)("needs a browser")


def _find_browser(playwright):
    own = playwright.chromium.executable_path
    names = [os.environ.get("GPULAB_BROWSER", ""), *_BROWSERS, own]
    return next(filter(None, map(shutil.which, names)), None)


@contextlib.contextmanager
def jupyter_lab(home: Path):
    """Yields the server's address and token. It serves `home`, and keeps its settings there."""
    for name, values in _SETTINGS.items():
        file = home / ".config/lab/user-settings" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values), encoding="utf-8")
    # An install has a copy of the extension, which may be older. This one comes before it.
    shutil.copytree(EXTENSION, home / ".data/labextensions/gpulab", dirs_exist_ok=True)
    token = secrets.token_hex()
    # The kernels' sockets go there, and a socket's path is limited to about 100 characters.
    runtime = tempfile.TemporaryDirectory(dir=None if os.name == "nt" else "/tmp")
    environment = {
        "JUPYTER_CONFIG_DIR": str(home / ".config"),
        "JUPYTER_DATA_DIR": str(home / ".data"),
        "JUPYTER_PREFER_ENV_PATH": "0",
        "JUPYTER_RUNTIME_DIR": runtime.name,
        "IPYTHONDIR": str(home / ".ipython"),
        "JUPYTER_TOKEN": token,
        "GPULAB_DEVICE": "emulator",
    }
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        "--LabApp.extension_manager=readonly",  # the default would ask PyPI for a list
    ]
    if os.name != "nt":  # kernels that start at once may be given the same TCP ports
        options.append("--KernelManager.transport=ipc")
    log = home / ".log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            cwd=home,
            env=os.environ | environment,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + TIMEOUT
        while "Use Control-C" not in log.read_text(errors="replace"):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        (info,) = Path(runtime.name).glob("jpserver-*.json")
        yield json.loads(info.read_text())["url"], token
    finally:
        server.terminate()
        server.wait(TIMEOUT)
        runtime.cleanup()


class Lab:
    def __init__(self, page, home, url, token):
        self.page, self.home = page, home
        self.errors, self.foreign_requests = [], []
        page.set_default_timeout(1000 * TIMEOUT)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.route(lambda address: not address.startswith(url), self._refuse)
        page.goto(f"{url}lab?token={token}")
        self._wait_for_app()

    def reload(self):
        self.page.reload()
        self._wait_for_app()

    def write(self, name, sources):
        cells = [v4.new_code_cell(source) for source in sources]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(
            v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.home / name
        )

    def open(self, name):
        self.command("docmanager:open", path=name)
        self.page.wait_for_function(
            """name => {
                const panel = jupyterapp.shell.currentWidget;
                return panel?.context?.path === name
                    && panel.sessionContext.session?.kernel?.status === "idle";
            }""",
            arg=name,
        )

    def command(self, name, **arguments):
        script = (
            "async ([name, arguments]) => void await jupyterapp.commands.execute(name, arguments)"
        )
        self.page.evaluate(script, [name, arguments])

    def cell(self, number):
        panel = self.page.evaluate("jupyterapp.shell.currentWidget.id")
        return self.page.locator(f"[id='{panel}'] .jp-Cell").nth(number)

    def theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(
            f"body[data-jp-theme-name='JupyterLab {name}']", state="attached"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def _wait_for_app(self):
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")

    def _refuse(self, route):
        self.foreign_requests.append(route.request.url)
        route.abort()
