"""The pictures in the training widgets: the held-out curve, and atoms."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from magicgui import widgets
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QLabel
from skimage.util import montage

_ACCENT = "#2f8fe0"  # readable in both of napari's themes
_ASPECT, _MOST_ROWS = 3.0, 8
# A curve that starts further below bicubic would flatten the part that matters.
_DEEPEST_DECIBELS = 1.0


class _Chart(QLabel):
    """A label, so that it takes its text colour from the theme."""

    def __init__(self, height: int, tooltip: str):
        super().__init__()
        self.setFixedHeight(height)
        self.setToolTip(tooltip)
        self.widget: widgets.Container = widgets.Container()
        self.widget.margins = (0, 0, 0, 0)
        self.widget.native.layout().addWidget(self)
        self.widget.visible = False

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        try:
            self._draw(painter, painter.fontMetrics().height())
        finally:
            painter.end()

    def _draw(self, painter: QPainter, line: int) -> None:
        raise NotImplementedError


class Curve(_Chart):
    """Held-out PSNR over the course of training, against bicubic's."""

    def __init__(self) -> None:
        super().__init__(105, "PSNR on parts of your images that training never sees.")
        self.scores: list[float] = []
        self.baseline = 0.0

    def add(self, score: float, baseline: float) -> None:
        if math.isfinite(score) and math.isfinite(baseline):
            self.scores.append(score)
            self.baseline = baseline
            self.widget.visible = True
            self.update()

    def restart(self) -> None:
        self.scores = []
        self.widget.visible = False

    def _draw(self, painter: QPainter, line: int) -> None:
        if not self.scores:
            return
        best, base = max(self.scores), self.baseline
        lowest = min(max(min(self.scores), base - _DEEPEST_DECIBELS), best, base)
        span = max(max(best, base) - lowest, 0.01)
        box = QRectF(self.rect()).adjusted(3, line + 4, -3, -line - 2)

        def y(score: float) -> float:
            return box.bottom() - box.height() * max(score - lowest, 0) / span

        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.drawText(0, line - 3, f"Best held-out PSNR {best:.2f} dB ({best - base:+.2f})")
        below = QRectF(0, y(base) + 1, box.right(), line)
        painter.drawText(below, Qt.AlignmentFlag.AlignRight, f"bicubic {base:.2f} dB")
        painter.setPen(QPen(painter.pen().color(), 1, Qt.PenStyle.DashLine))
        painter.drawLine(QLineF(box.left(), y(base), box.right(), y(base)))
        places = np.linspace(box.left(), box.right(), len(self.scores))
        points = [QPointF(x, y(score)) for x, score in zip(places, self.scores, strict=True)]
        painter.setPen(QPen(QColor(_ACCENT), 2))
        painter.drawPolyline(QPolygonF(points))
        painter.drawEllipse(points[self.scores.index(best)], 2, 2)


class Atoms(_Chart):
    """The first atoms of one or more models, side by side."""

    def __init__(self) -> None:
        super().__init__(125, "The small patterns from which the model builds detail.")
        self.pictures: dict[str, np.ndarray] = {}

    def show_models(self, models: Mapping[str, Any]) -> None:
        """Draw each model under its caption."""
        self.pictures = {
            name: _mosaic(model.atom_patches(), _ASPECT / len(models))
            for name, model in models.items()
        }
        self.widget.visible = bool(models)
        self.update()

    def _draw(self, painter: QPainter, line: int) -> None:
        width = self.width() / max(len(self.pictures), 1)
        for at, (caption, pixels) in enumerate(self.pictures.items()):
            rows, columns = pixels.shape
            zoom = min((width - 4) / columns, (self.height() - line) / rows)
            box = QRectF((at + 0.5) * width - columns * zoom / 2, line, columns * zoom, rows * zoom)
            data = pixels.tobytes()
            image = QImage(data, columns, rows, columns, QImage.Format.Format_Grayscale8)
            painter.drawText(
                QRectF(at * width, 0, width, line), Qt.AlignmentFlag.AlignCenter, caption
            )
            painter.drawImage(box, image)


def _mosaic(atoms: np.ndarray, aspect: float) -> np.ndarray:
    rows = min(max(round(math.sqrt(len(atoms) / aspect)), 1), _MOST_ROWS)
    columns = min(math.ceil(len(atoms) / rows), round(_MOST_ROWS * aspect))
    atoms = atoms[: rows * columns]
    peaks = np.abs(atoms).max(axis=(1, 2), keepdims=True).clip(1e-12)
    grey = 127.5 + 127.5 * atoms / peaks
    return montage(grey, fill=0, grid_shape=(rows, columns), padding_width=1).astype(np.uint8)
