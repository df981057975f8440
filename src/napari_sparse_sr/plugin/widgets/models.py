"""The Models widget: how a model was made, and importing, exporting, renaming and deleting."""

from magicgui import widgets
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_sparse_sr.models import manage
from napari_sparse_sr.models.library import list_models, load_model, stock_files
from napari_sparse_sr.plugin.widgets.charts import Atoms
from napari_sparse_sr.plugin.widgets.fields import (
    MODEL_FILES,
    Choice,
    Report,
    form,
    model_destination,
    row,
)
from napari_sparse_sr.plugin.widgets.panel import Panel


class Models(Panel):
    """Look after the stock models and the user's own."""

    def __init__(self, napari_viewer: ViewerModel):
        super().__init__(napari_viewer)
        self.model = Choice("Model", "The stock models, then your own.", lambda _: list_models())
        self.new_name = widgets.LineEdit(label="New name", tooltip="What Rename will call it.")
        self.description, self.atoms = Report("How it was made."), Atoms()
        self.import_button = self.action("Import…", "Add a model file to the lists.", self._import)
        self.export_button = self.action("Export…", "Copy it to a file, to share.", self._export)
        self.rename_button = self.action("Rename", "Give your model the new name.", self._rename)
        self.delete_button = self.action("Delete…", "Remove your model for good.", self._delete)
        self.arrange(
            [form(self.model, self.new_name), self.atoms.widget, self.description],
            row(self.import_button, self.export_button, self.rename_button, self.delete_button),
        )
        self._body.native.layout().setStretchFactor(self.description.native, 1)
        self.model.changed.connect(self._describe)
        self._describe()

    def _describe(self) -> None:
        name = self.new_name.value = self.model.value
        is_own = name not in stock_files()
        self.new_name.visible = is_own
        self.rename_button.enabled = self.delete_button.enabled = is_own
        try:
            model = load_model(name)
        except (ValueError, OSError) as error:  # a damaged file can still be deleted
            self.description.say(str(error))
            self.atoms.show_models({})
        else:
            self.description.say(manage.describe_model(name))
            self.atoms.show_models({"Atoms": model})

    def _changed(self, message: str, name: str | None = None) -> None:
        self.refresh_all()
        self.model.value = name or self.model.value
        self.status.say(message)

    def _import(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import a model", "", MODEL_FILES)[0]:
            name = manage.import_model(path, manage.unused_name(load_model(path).name))
            self._changed(f"Imported as {name!r}.", name)

    def _export(self) -> None:
        if path := model_destination(self, self.model.value):
            manage.export_model(self.model.value, path, overwrite=True)
            self.status.say(f"Written to {path}.")

    def _rename(self) -> None:
        old, new = self.model.value, self.new_name.value.strip()
        manage.rename_model(old, new)
        self._changed(f"Renamed {old!r} to {new!r}.", new)

    def _delete(self) -> None:
        name, answers = self.model.value, QMessageBox.StandardButton
        question = QMessageBox(self)
        question.setTextFormat(Qt.TextFormat.PlainText)
        question.setText(f"Delete the model {name!r}? This can't be undone.")
        question.setStandardButtons(answers.Yes | answers.Cancel)
        question.setDefaultButton(answers.Cancel)
        if question.exec() == answers.Yes:
            manage.delete_model(name)
            self._changed(f"Deleted {name!r}.")
