"""A real server, started by our launcher, and a page of it in Chromium."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

PATIENCE = 240
"""Seconds to wait for anything. A loaded machine may also have the kernels to compile."""

LAUNCH = "import sys\nfrom sysid_workbench.cli import launch, main\n{}\nsys.exit(main())"
STOCK_LIMIT = "launch._SERVER_SETTINGS.clear()"


def unavailable(reason):
    (pytest.fail if os.environ.get("SYSID_REQUIRE_BROWSER") else pytest.skip)(reason)


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import Error, expect, sync_playwright
    except ImportError:
        unavailable('Playwright is not installed; it is in the "test" extra.')
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        try:
            chromium = playwright.chromium.launch(executable_path=path)
        except Error as error:
            unavailable(f"No Chromium starts; put one on PATH. {str(error).splitlines()[0]}")
        yield chromium
        chromium.close()


@contextmanager
def serving(command, folder, stock_limit=False):
    """Run a launcher in `folder`, with Jupyter settings of its own. Yields it and its address."""
    home, log = folder / "jupyter", folder / "server.log"
    (home / "config").mkdir(parents=True)
    (home / "config" / "jupyter_server_config.json").write_text(
        '{"LabApp": {"expose_app_in_browser": true, "news_url": null,'
        ' "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",'
        ' "extension_manager": "readonly"}}'
    )
    news = home / "config/lab/user-settings/@jupyterlab/apputils-extension"
    news.mkdir(parents=True)  # Its question would cover a corner of the page.
    (news / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    places = {"JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "IPYTHONDIR": "ipython"}
    places["XDG_STATE_HOME"] = "state"  # Where unsaved studies are kept.
    environment = os.environ | {name: str(home / place) for name, place in places.items()}
    code = LAUNCH.format(STOCK_LIMIT * stock_limit)
    arguments = [sys.executable, "-c", code, *command, "--no-browser", "--port", "0"]
    with log.open("w") as output:
        server = subprocess.Popen(
            arguments,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while not (printed := re.search(r"^Open (\S+)\n", log.read_text(), re.MULTILINE)):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield server, printed[1]
    finally:
        server.terminate()
        try:
            server.wait(60)
        finally:
            server.kill()


class Screen:
    """The workbench on a page, worked as a user would."""

    def __init__(self, page, server, address, folder):
        self.page, self.server, self.address, self.folder = page, server, address, folder

    def run_notebook(self):
        self.page.wait_for_function(
            """() => {
                const context = window.jupyterapp?.shell.currentWidget?.sessionContext;
                const kernel = context?.session?.kernel;
                return kernel?.connectionStatus === 'connected' && kernel.status === 'idle';
            }"""
        )
        self.page.evaluate("() => { window.jupyterapp.commands.execute('notebook:run-all-cells') }")

    def start(self):
        """Run the notebook if the page is JupyterLab, as Voila does by itself."""
        if "/lab/" in self.address:
            self.run_notebook()
        return self

    def second_page(self, name="second"):
        """The same address in another tab, with a kernel of its own."""
        page = self.page.context.new_page()
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(self.address.replace("/lab/tree/start", f"/lab/workspaces/{name}/tree/{name}"))
        return Screen(page, self.server, self.address, self.folder).start()

    def tab(self, title):
        from sysid_workbench import plugins

        step = plugins("panel")[title.lower()].step
        self.page.locator(f".sysid-step-{step.lower()}").click()
        self.page.locator(".sysid-tabs").get_by_role("button", name=title).click()
        self.arrives_at(title)

    def arrives_at(self, title):
        self.panel = self.page.locator(f".sysid-{title.lower()}.sysid")
        self.find("status").wait_for()

    def find(self, name, inside=""):
        return self.panel.locator(f".sysid-{name} {inside}").locator("visible=true").first

    def press(self, name):
        self.find(name).click()

    def toggle(self, name, label):
        self.find(name).get_by_role("button", name=label).click()

    def choose(self, name, value):
        self.find(name, "select").select_option(value)

    def type(self, name, text):
        box = self.find(name, ":is(input, textarea)")
        box.fill(text)
        box.press("Tab")

    def upload(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.panel.locator(".widget-upload").click()
        chooser.value.set_files(path)

    def use_file(self, path, button="use"):
        self.tab("Data")
        self.upload(path)
        self.sees("message", f"{path.name} has")
        self.press(button)
        self.sees("message", "data are ready")

    def download(self, button, name):
        self.press(button)
        with self.page.expect_download() as download:
            self.panel.get_by_role("link", name=f"Download {name}").click()
        assert download.value.suggested_filename == name
        download.value.save_as(target := self.folder / "downloads" / name)
        return target

    def drag(self, start, end):
        """Across the first strip of the plot, between these shares of its width."""
        area = self.find("graph", ".nsewdrag")
        area.scroll_into_view_if_needed()
        box = area.bounding_box()
        self.page.mouse.move(box["x"] + start * box["width"], box["y"] + box["height"] / 2)
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] / 2, steps=5)
        self.page.mouse.up()

    def sees(self, name, text):
        from playwright.sync_api import expect

        expect(self.find(name)).to_contain_text(text)


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect


@pytest.fixture(params=["lab", "app"])
def command(request):
    return request.param


@pytest.fixture
def write_start(tmp_path):
    """Puts the user's own notebook where the launcher will open it."""

    def write(*cells, name="start"):
        from nbformat import v4, write

        made = [(v4.new_markdown_cell if c[0] == "$" else v4.new_code_cell)(c) for c in cells]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        (tmp_path / "sysid-notebooks").mkdir(exist_ok=True)
        notebook = v4.new_notebook(cells=made, metadata={"kernelspec": kernel})
        write(notebook, tmp_path / "sysid-notebooks" / f"{name}.ipynb")

    return write


@pytest.fixture
def launch(browser, tmp_path):
    """Opens "lab" or "app" in a page. Files already in `tmp_path` are the user's."""

    @contextmanager
    def opened(*command, stock_limit=False):
        with (
            serving(command, tmp_path, stock_limit) as (server, address),
            browser.new_context(
                viewport={"width": 1280, "height": 1000}, timezone_id="Asia/Tokyo"
            ) as context,
        ):
            page = context.new_page()
            page.set_default_timeout(1000 * PATIENCE)
            hosts = set()
            context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
            page.goto(address)
            screen = Screen(page, server, address, tmp_path).start()
            try:
                yield screen
            except BaseException:
                context.pages[-1].screenshot(path=tmp_path / "failure.png")
                raise
            assert hosts <= {"127.0.0.1", None}, "The page must work offline."

    return opened
