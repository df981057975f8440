"""Which axes of an array are the plane, which is colour, and which only stack planes."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from napari_sparse_sr.arrays.names import MOST_CHANNELS, assumed_axes, is_xarray, named_axes


@dataclass(frozen=True)
class Layout:
    """The roles of an image's axes. Colour, if any, is the last axis.

    Attributes
    ----------
    shape : tuple of int
        The whole shape, with the colour axis.
    axes : tuple of int
        The plane's two axes, ascending.
    rgb : bool
        Whether the last axis is RGB or RGBA.
    unlike : tuple of int
        The axes whose planes may differ in their noise: that of the channels, or else every short
        one without a name.
    """

    shape: tuple[int, ...]
    axes: tuple[int, int]
    rgb: bool
    unlike: tuple[int, ...] = ()

    @classmethod
    def of(
        cls,
        shape: tuple[int, ...],
        rgb: bool | None = None,
        axes: Any = None,
        dtype: Any = None,
        names: str | None = None,
    ) -> "Layout":
        """Check `rgb` and `axes` as `upscale` takes them, and fill in what is missing."""
        shape, rank = tuple(int(length) for length in shape), len(shape)
        letters = names or assumed_axes(shape, dtype, None if rgb is None else bool(rgb))
        if axes is None:
            axes = (rank - 3, rank - 2) if rgb and rank > 2 and not names else "yx"
        first, second = sorted(_numbers(letters, axes, (2,), "axes"))
        could_be_colour = rank >= 3 and shape[-1] in (3, 4) and second < rank - 1
        if rgb and not could_be_colour:
            raise ValueError(
                f"Colour needs a last axis of 3 or 4 outside the plane, but the shape is {shape}; "
                "move the colour axis last or pass rgb=False."
            )
        if names and {names[first], names[second]} & set("cs"):
            raise ValueError(f"A channel axis is never part of the plane; the axes are {names!r}.")
        rgb = could_be_colour and letters[-1] == "s" if rgb is None else bool(rgb)
        stacking = [axis for axis in range(rank - rgb) if axis not in (first, second)]
        channels = [axis for axis in stacking if letters[axis] in "cs"]
        if not (channels or rgb):
            unnamed = [axis for axis in stacking if letters[axis] == "q" or not names]
            channels = [axis for axis in unnamed if 1 < shape[axis] <= MOST_CHANNELS]
        return cls(shape, (first, second), rgb, tuple(channels))

    @property
    def channel(self) -> int | None:
        """The axis of the channels, as far as is known: the last of the `unlike` ones."""
        return self.unlike[-1] if self.unlike else None

    @property
    def channel_count(self) -> int:
        """How many channels or colours there are."""
        return self.colours if self.channel is None else self.shape[self.channel]

    @property
    def unlike_shape(self) -> tuple[int, ...]:
        """The lengths of the `unlike` axes; without any, the number of colours."""
        return tuple(self.shape[axis] for axis in self.unlike) or (self.colours,)

    @property
    def grid(self) -> tuple[int, ...]:
        """The shape without the colour axis, which is the shape of a mask."""
        return self.shape[:-1] if self.rgb else self.shape

    @property
    def plane(self) -> tuple[int, int]:
        """The plane's height and width."""
        return self.shape[self.axes[0]], self.shape[self.axes[1]]

    @property
    def colours(self) -> int:
        """How many channels hold intensities: alpha does not."""
        return 3 if self.rgb else 1

    def stacked(self, array: Any) -> Any:
        """A view of an image with its axes ordered `(..., row, column, channel)`."""
        return self.plane_last(array if self.rgb else array[..., None])

    def plane_last(self, array: Any) -> Any:
        """A view of an image or mask with the plane after the stacking axes."""
        stacking = [axis for axis in range(len(self.grid)) if axis not in self.axes]
        return array.transpose(*stacking, *self.axes, *range(len(self.grid), array.ndim))

    def with_plane(self, values: tuple[Any, ...], rows: Any, columns: Any) -> tuple[Any, ...]:
        """`values`, one for each axis, with those of the plane replaced."""
        replaced = dict(zip(self.axes, (rows, columns), strict=True))
        return tuple(replaced.get(axis, value) for axis, value in enumerate(values))


def layout_of(image: Any, rgb: bool | None = None, axes: Any = None) -> Layout:
    """The layout of `image`. The names of its axes decide, if it has any."""
    return Layout.of(image.shape, rgb, axes, image.dtype, named_axes(image))


def axis_numbers(image: Any, axes: Any, counts: tuple[int, ...], name: str = "axes") -> list[int]:
    """As many different axes of `image` as one of `counts`, by number, letter or xarray's name."""
    letters = named_axes(image) or assumed_axes(image.shape, image.dtype)
    if is_xarray(image) and isinstance(axes, tuple | list):
        named = {dim: at for at, dim in enumerate(image.dims) if isinstance(dim, str)}
        axes = [named.get(one, one) if isinstance(one, str) else one for one in axes]
    return _numbers(letters, axes, counts, name)


def _numbers(letters: str, axes: Any, counts: tuple[int, ...], name: str) -> list[int]:
    rank = len(letters)
    known: dict[Any, int] = {letter: at for at, letter in enumerate(letters) if letter != "q"}
    if "q" in letters:  # the innermost unnamed axis may be called either
        known = dict.fromkeys("zt", letters.rindex("q")) | known
    known |= {at: at % rank for at in range(-rank, rank)}
    if isinstance(axes, tuple | list | str) and len(axes) in counts:
        plain = [one for one in axes if isinstance(one, Integral | str) and type(one) is not bool]
        found = [known[one] for one in plain if one in known]
        if len(set(found)) == len(axes):
            return found
    wanted, given = ("an axis", axes[0]) if counts == (1,) else ("two different axes", axes)
    listed = ", ".join(letter if letter != "q" else str(at) for at, letter in enumerate(letters))
    raise ValueError(f"{name} must be {wanted} of this {rank}-D image ({listed}), not {given!r}.")
