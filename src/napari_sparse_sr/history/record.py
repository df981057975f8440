"""A result's whole history: where it began, and each step since."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_sparse_sr.history.entries import Entry
from napari_sparse_sr.io.formats.table import split_name
from napari_sparse_sr.io.read import read_image


@dataclass(frozen=True)
class History:
    """The `entries`, oldest first, that were applied to `source`.

    That is a file if `is_file`, and otherwise the name of an image. Of its `channel_count`
    channels only `channels` were taken, or all if that is empty.
    """

    source: str
    is_file: bool
    series: int | None
    entries: tuple[Entry, ...] = ()
    channels: tuple[int, ...] = ()
    channel_count: int = 1
    #: How many values a layer held that came from the file, since it may be only a part of that.
    size: int | None = None

    @property
    def label(self) -> str:
        """What was done, in a few words."""
        return " ".join(entry.label for entry in self.entries)

    def lost_models(self) -> list[str]:
        """A sentence for each model that this installation does not have as it was."""
        names = dict.fromkeys(name for entry in self.entries for name in entry.lost_models())
        return [f"The model {name!r} is missing here or has changed since." for name in names]


def histories(results: Iterable[tuple[Any, Sequence[Any]]]) -> list[History]:
    """The histories of results, each given as its provenance and the files that it may come from.

    Channels of one file that were treated alike share a history. What was not made here has none.
    """
    merged: list[History] = []
    for provenance, files in results:
        try:
            found = _read(provenance)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ValueError("This image's record is damaged, so it has no history.") from error
        paths = {Path(file).name: str(file) for file in reversed(files)}
        for history in found:
            path = paths.get(history.source, history.source) if history.is_file else history.source
            history = replace(history, source=path)
            if history.is_file and path in paths.values() and _is_part(history):
                name = f"{split_name(Path(path))[0]} as shown"
                history = History(name, False, None, history.entries)
            _merge(merged, history)
    return [replace(one, channels=()) if _is_whole(one) else one for one in merged]


def _is_part(history: History) -> bool:
    """Whether the layer had been cut, split or projected since it was read."""
    if history.size is None:
        return False
    try:
        whole = read_image(history.source, history.series)
    except (OSError, ValueError):
        return False
    return whole.size != history.size * history.channel_count


def _is_whole(history: History) -> bool:
    return history.channels == tuple(range(history.channel_count))


def _merge(merged: list[History], new: History) -> None:
    for at, old in enumerate(merged):
        if replace(old, channels=new.channels) != new:
            continue
        if not set(new.channels) <= set(old.channels):
            entries = tuple(map(Entry.with_noise_of, old.entries, new.entries))
            merged[at] = replace(old, entries=entries, channels=old.channels + new.channels)
        return
    merged.append(new)


def _read(record: Mapping[str, Any] | None) -> list[History]:
    if not record:
        return []
    if "channels" in record:
        count = len(record["channels"])
        own = (
            one and {"input_channel": [at, count]} | one
            for at, one in enumerate(record["channels"])
        )
        return [history for one in own for history in _read(one)]
    if "models" not in record:
        return []
    name = record.get("input_file") or record.get("input") or record.get("source") or "image"
    series = record.get("input_series")
    number = int(series[0]) if series else None
    start = History(str(name), "input_file" in record, number, size=record.get("input_size"))
    channel, earlier = record.get("input_channel"), _read(record.get("input_provenance"))
    if channel and len(earlier) == channel[1]:
        earlier = [earlier[channel[0]]]
    entry, count = Entry.of(record), len(earlier)
    if count > 1:
        each = (entry.of_channel(at, count) for at in range(count))
        return [
            replace(one, entries=(*one.entries, own))
            for one, own in zip(earlier, each, strict=True)
        ]
    (before,) = earlier or [start]
    before = _of_channel(before, channel)
    return [replace(before, entries=(*before.entries, entry))]


def _of_channel(history: History, channel: Sequence[int] | None) -> History:
    if history.channels or not channel or channel[1] == 1:
        return history
    index, count = map(int, channel)
    entries = tuple(entry.of_channel(index, count) for entry in history.entries)
    return replace(history, entries=entries, channels=(index,), channel_count=count)
