"""A real napari window where there is a display; elsewhere offscreen Qt and napari's model."""

import gc
import os
import sys
import threading

import pytest

HAS_DISPLAY = sys.platform != "linux" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY")))
if not HAS_DISPLAY:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["NAPARI_CONFIG"] = ""  # neither read nor write the user's settings
os.environ["NAPARI_EXPERIMENTAL_TRIANGULATION_BACKEND"] = "Pure python"  # compiles nothing


def new_viewer():
    import napari

    if not HAS_DISPLAY:
        return napari.components.ViewerModel()
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    return viewer


@pytest.fixture(scope="package")
def shared_viewer(qapp):
    import npe2

    npe2.PluginManager.instance().discover()
    viewer = new_viewer()
    yield viewer
    gc.unfreeze()
    if HAS_DISPLAY:
        viewer.close()


@pytest.fixture
def viewer(shared_viewer):
    """An empty viewer. Opening a window for every test would take longer than the tests."""
    # napari collects garbage for every layer that it removes. Spare it the modules and kernels
    # that earlier tests have loaded.
    gc.collect()
    gc.freeze()
    yield shared_viewer
    if HAS_DISPLAY:
        shared_viewer.window.remove_dock_widget("all")
        shared_viewer.window._qt_viewer.canvas.native.makeCurrent()  # as a Panel does
    shared_viewer.layers.clear()
    shared_viewer.dims.ndisplay = 2
    shared_viewer.canvas.grid.enabled = False


@pytest.fixture
def window(viewer):
    """The viewer, for tests that need it drawn."""
    if not HAS_DISPLAY:
        pytest.skip("needs a display")
    return viewer


@pytest.fixture
def errors():
    """The error notifications that napari has been given."""
    from napari.utils.notifications import notification_manager

    seen = []

    def note(notification):
        if notification.severity == "error":
            seen.append(notification)

    notification_manager.notification_ready.connect(note)
    yield seen
    notification_manager.notification_ready.disconnect(note)


@pytest.fixture
def open_widget(viewer, qtbot, errors):
    """Opens a widget by its name in the Plugins menu."""
    from napari.plugins._npe2 import get_widget_contribution
    from napari.utils.notifications import ErrorNotification
    from qtpy.QtWidgets import QWidget

    parent = QWidget()
    qtbot.addWidget(parent)
    parent.setVisible(not HAS_DISPLAY)

    def opened(name):
        if HAS_DISPLAY:
            return viewer.window.add_plugin_dock_widget("napari-sparse-sr", name)[1]
        widget = get_widget_contribution("napari-sparse-sr", name)[0](viewer)
        widget.setParent(parent)
        widget.show()
        return widget

    yield opened
    assert not [error.as_text() for error in errors if isinstance(error, ErrorNotification)]
    qtbot.waitUntil(lambda: all(t.name != "sparse-sr widget" for t in threading.enumerate()))


@pytest.fixture
def press(qtbot):
    """Clicks a button of a widget, waits for the work, and gives the widget's status."""

    def pressed(widget, button):
        button.native.click()
        qtbot.waitUntil(lambda: not widget.busy, timeout=240_000)
        return widget.status.value

    return pressed


@pytest.fixture
def held(monkeypatch):
    """Keeps background work reporting progress, and no more, until the event is set."""
    from napari_sparse_sr import Update
    from napari_sparse_sr.plugin.widgets import background, panel

    go = threading.Event()

    def waiting(work):
        def wait_then_work(progress):
            while not go.wait(0.002):
                progress(Update("Waiting"))
            return work(progress)

        return background.Background(wait_then_work)

    monkeypatch.setattr(panel, "Background", waiting)
    yield go
    go.set()


@pytest.fixture(scope="session")
def cells():
    """A 96x112 piece of the 16-bit sample."""
    from napari_sparse_sr.plugin import samples

    pixels = samples.cells()[1][0][20:116, 16:128]
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def truth():
    """A 256x256 piece of that sample's truth."""
    from napari_sparse_sr.plugin import samples

    pixels = samples.cells()[0][0][:256, :256]
    pixels.flags.writeable = False
    return pixels


@pytest.fixture
def answer(monkeypatch):
    """Makes the next file dialogs give a path."""
    from qtpy.QtWidgets import QFileDialog

    def give(path, kind=""):
        for dialog in ("getSaveFileName", "getOpenFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *_, **__: (str(path), kind))

    return give
