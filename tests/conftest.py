import pytest


@pytest.fixture(autouse=True)
def private_model_folder(tmp_path_factory, monkeypatch):
    """No test sees or changes the user's own models."""
    monkeypatch.setenv("SPARSE_SR_MODELS", str(tmp_path_factory.mktemp("home") / "models"))
