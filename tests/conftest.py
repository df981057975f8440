import pytest


@pytest.fixture(autouse=True)
def private_model_folder(tmp_path_factory, monkeypatch):
    """No test sees or changes the user's own models."""
    monkeypatch.setenv("SPARSE_SR_MODELS", str(tmp_path_factory.mktemp("home") / "models"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share fixtures run in one process, as do all that share the screen."""
    for item in items:
        is_plugin = "plugin" in item.path.relative_to(item.config.rootpath).parts
        group = "plugin" if is_plugin else f"{item.path.stem} {item.parent.name}"
        item.add_marker(pytest.mark.xdist_group(group))
