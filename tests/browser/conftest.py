"""A real JupyterLab on loopback, driven through the Chromium on PATH.

    def test_sum(lab):
        notebook = lab.open("1 + 1", "print('next')")
        expect(notebook.run(0)).to_contain_text("2")

One server serves the whole run and one page serves a module. Each test ends with its
documents closed, its kernels shut down and the light theme on.
"""

import contextlib
import itertools
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
PATIENCE_SECONDS = 60  # Generous, for loaded machines: no test waits this long when it passes.

if CHROMIUM is None and os.environ.get("CI") != "true":
    collect_ignore_glob = ["*"]

SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/docmanager-extension:plugin": {"autosave": False},
}
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    root: Path
    log: Path

    @contextlib.contextmanager
    def without_extension(self):
        """Pages that load inside the block have the workbench's extension disabled."""
        config = self.root.parent / "config" / "labconfig" / "page_config.json"
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_text(json.dumps({"disabledExtensions": {"kernel-workbench": True}}))
        try:
            yield
        finally:
            config.unlink()


class Notebook:
    """An open notebook. Cells are numbered from 0."""

    def __init__(self, page, panel, path):
        self.page = page
        self.panel = panel  # A handle to the NotebookPanel, for `panel.evaluate("panel => ...")`.
        self.path = path
        self.node = page.locator(f'[id="{panel.evaluate("panel => panel.id")}"]')

    def cell(self, index):
        return self.node.locator(f'.jp-Cell[data-windowed-list-index="{index}"]')

    def editor(self, index):
        return self.cell(index).locator(".jp-InputArea-editor .cm-content")

    def output(self, index):
        return self.cell(index).locator(".jp-Cell-outputArea")

    def source(self, index):
        return self.panel.evaluate("(panel, i) => panel.model.cells.get(i).sharedModel.getSource()", index)

    def set_source(self, index, source):
        self.panel.evaluate(
            "(panel, [i, text]) => panel.model.cells.get(i).sharedModel.setSource(text)", [index, source]
        )

    def activate(self):
        self.panel.evaluate("panel => jupyterapp.shell.activateById(panel.id)")
        self.page.wait_for_function("panel => jupyterapp.shell.currentWidget === panel", arg=self.panel)

    def select(self, index):
        self.activate()
        self.panel.evaluate(
            """async ({content}, i) => {
                content.deselectAll();
                content.activeCellIndex = i;
                await content.scrollToItem(i);
                await content.activeCell.ready;
            }""",
            index,
        )

    def start(self, index):
        """Run a cell without waiting for it."""
        self.select(index)
        self.page.evaluate("() => { void jupyterapp.commands.execute('notebook:run-cell') }")

    def run(self, index):
        """Run a cell to its end, and return its output area."""
        self.select(index)
        self.page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-cell') }")
        return self.output(index)

    def run_all(self):
        self.activate()
        self.page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells') }")

    def restart(self):
        self.panel.evaluate("panel => panel.sessionContext.restartKernel()")
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function(
            """panel => {
                const kernel = panel.sessionContext.session?.kernel;
                return kernel?.connectionStatus === 'connected' && kernel.status === 'idle';
            }""",
            arg=self.panel,
        )

    def save(self):
        """Save, and return the file's contents."""
        self.panel.evaluate("panel => panel.context.save()")
        return json.loads(self.path.read_text())


class Lab:
    """JupyterLab in a page. Scripts in `page.evaluate` reach the application as `jupyterapp`."""

    def __init__(self, page, server):
        self.page = page
        self.server = server
        self.errors = []  # Exceptions that no script in the page caught.
        page.on("pageerror", lambda error: self.errors.append(error))

    def load(self, route):
        self.page.goto(f"{self.server.url}{route}{'&' if '?' in route else '?'}token={self.server.token}")
        self.page.wait_for_function("window.jupyterapp !== undefined")
        self.page.evaluate("async () => { await jupyterapp.restored }")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def command(self, name, **args):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }", [name, args]
        )

    def write(self, *sources, name=None):
        """Write a notebook of code cells into the server's folder, and return its path."""
        import nbformat

        path = self.server.root / (name or f"notebook-{next(_numbers)}.ipynb")
        document = nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(source) for source in sources],
            metadata={"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
        )
        nbformat.write(document, path)
        return path

    def open(self, *sources, name=None):
        """Open a new notebook of these code cells, with its kernel ready."""
        return self.open_notebook(self.write(*sources, name=name))

    def open_notebook(self, path):
        self.command("docmanager:open", path=str(path.relative_to(self.server.root)))
        return self.current_notebook(path.name)

    def current_notebook(self, name=".ipynb"):
        """The notebook in front, once its path ends with `name` and its kernel is ready."""
        panel = self.page.wait_for_function(
            """name => {
                const panel = jupyterapp.shell.currentWidget;
                return panel?.context?.path.endsWith(name) && panel;
            }""",
            arg=name,
        )
        panel.evaluate("async panel => { await panel.revealed; await panel.sessionContext.ready }")
        notebook = Notebook(
            self.page, panel, self.server.root / panel.evaluate("panel => panel.context.path")
        )
        notebook.wait_until_idle()
        return notebook

    def theme(self, name):
        """Switch to the "light" or the "dark" theme."""
        title = f"JupyterLab {name.title()}"
        body = self.page.locator(f'body[data-jp-theme-name="{title}"]')
        if not body.count():
            self.command("apputils:change-theme", theme=title)
            body.wait_for(state="attached")
            self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def screenshot(self, path, locator=None):
        """Save a picture of the page, or of one element."""
        (locator or self.page).screenshot(path=path, animations="disabled")

    def reset(self):
        self.page.evaluate(
            """async () => {
                for (const widget of [...jupyterapp.shell.widgets('main')]) widget.dispose();
                await jupyterapp.serviceManager.sessions.shutdownAll();
            }"""
        )
        self.theme("light")
        self.errors.clear()


@contextlib.contextmanager
def serve(home):
    """A Jupyter server whose notebooks, settings and state all lie under `home`."""
    root, runtime, log = home / "notebooks", home / "runtime", home / "server.log"
    root.mkdir()
    for plugin, values in SETTINGS.items():
        path = home / "settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    token = secrets.token_hex(16)
    environment = os.environ | {
        "IPYTHONDIR": str(home / "ipython"),
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(runtime),
        "JUPYTER_TOKEN": token,
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
    }
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        f"--ServerApp.root_dir={root}",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--JupyterNotebookApp.expose_app_in_browser=True",
    ]
    with log.open("w") as stream:
        process = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=subprocess.STDOUT,
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "is running at" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        port = json.loads((runtime / f"jpserver-{process.pid}.json").read_text())["port"]
        yield Server(f"http://127.0.0.1:{port}/", token, root, log)
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("jupyter")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """Scoped to a module, as Playwright keeps an event loop running that IPython's tests cannot share."""
    from playwright.sync_api import expect, sync_playwright

    if CHROMIUM is None:
        pytest.fail("CI runs the browser tests, but there is no chromium on PATH.")
    expect.set_options(timeout=PATIENCE_SECONDS * 500)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM)
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def new_lab(browser, server):
    """A function that loads a route in a new page, such as "notebooks/a.ipynb" for Notebook 7."""

    def load(route="lab?reset", **page_options):
        page = browser.new_page(**{"viewport": {"width": 1400, "height": 1000}, **page_options})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        application = Lab(page, server)
        application.load(route)
        return application

    return load


@pytest.fixture(scope="module")
def module_lab(new_lab):
    """The module's page with no reset between tests, for fixtures that share a notebook."""
    application = new_lab()
    yield application
    application.reset()


@pytest.fixture
def lab(module_lab):
    yield module_lab
    module_lab.reset()
