"""One stage's checkpoints for one partition, in a compacted topic.

    claim                      a worker took over; this record's offset is its epoch
    part/<epoch>/<n>/<piece>   a piece of one site's encoded arrays
    manifest/<epoch>/<n>       the position in the input, and the parts of each site

No part or manifest is written twice and the highest epoch wins, so a stalled owner that wakes up
overwrites nothing. An owner deletes what its manifest no longer needs only if nobody has claimed
the partition by the time that manifest is in the log: any successor then starts from that manifest
or a later one.
"""

import asyncio
import re
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from itertools import count
from typing import NamedTuple

import orjson

from aiscast.errors import NewerFormat, UserError
from aiscast.kafka.cluster import Cluster
from aiscast.kafka.topics import CHECKPOINTS
from aiscast.metrics import kafka as metrics
from aiscast.stored import checkpoint
from aiscast.stored.state import FROZEN, State

VERSION = 2  # reads 1 too. Version 0.1 of aiscast refuses it, and so cannot misread the arrays
PIECE_BYTES = 800_000
_CLAIM = b"claim"
_MANIFEST = re.compile(rb"manifest/(\d+)/(\d+)")
_CHANGING = ""  # the name of the part that holds every array but the frozen ones

# A site's state: the encoded arrays of each part, or None for a part that is already stored.
Parts = dict[str, bytes | None]


@dataclass
class Position:
    """How far a stage has got in its input."""

    offset: int = 0  # of the next record
    sent_ms: int = 0  # the newest Kafka timestamp among those before it
    streams: dict[str, dict[str, int]] = field(default_factory=dict)  # see `numbering`


class Fenced(Exception):
    """Another worker has claimed the partition, or the broker has lost this one's writes."""


class Changes(NamedTuple):
    """The sites whose earlier state is void, and copies of the states that have changed."""

    retired: set[str]
    states: dict[str, State]


def _split(state: State, stored: Collection[str]) -> Parts:
    frozen = [name for name in state if FROZEN in name]
    changing = {name: array for name, array in state.items() if name not in frozen}
    return {
        _CHANGING: checkpoint.encode(changing),
        **{n: None if n in stored else checkpoint.encode({n: state[n]}) for n in frozen},
    }


class Store:
    """Call `look`, `claim`, and then `save` any number of times."""

    def __init__(self, cluster: Cluster, stage: str, number: int) -> None:
        self._cluster = cluster
        self._topic, self._number = CHECKPOINTS[stage], number
        self._partition = cluster.partition(self._topic, number)
        self._epoch = self._end = 0  # `_end` follows the last record that this owner has seen
        self._serial = count()
        self._sizes: dict[bytes, int] = {}  # every part and manifest in the log
        self._sites: dict[str, dict[str, list[str]]] = {}  # the keys of each part of each site
        self._unrestored: dict[str, list[bytes]] = {}
        self._values: dict[bytes, bytes] = {}  # what has been read before the claim
        self._manifest: bytes | None = None  # the key of the one in use
        self.position = Position()

    @property
    def size_bytes(self) -> int:
        return sum(self._sizes.get(key, 0) for key in self._needed())

    def stored(self, site: str) -> set[str]:
        return set(self._sites.get(site, ()))

    async def look(self) -> None:
        """Load the checkpoint and write nothing, so that one which is refused stays untouched."""
        await self._read(await self._cluster.log.end(self._partition))
        self._load()

    async def claim(self) -> bool:
        """Take the partition over. Tells whether that has loaded a newer checkpoint."""
        seen = self._manifest
        self._epoch = await self._write([(_CLAIM, b"{}")]) - 1
        await self._read(self._epoch)
        self._end = self._epoch + 1
        self._sizes = {key: len(value) for key, value in self._values.items()}
        # Compaction may have removed what a later owner deleted while this one was reading.
        await self._check_claims()
        if not self._load():
            raise self._unreadable("it is damaged or incomplete")
        self._values = {}
        return self._manifest != seen

    async def _read(self, end: int) -> None:
        async for record in self._cluster.log.records(self._partition, self._end, end):
            if self._is_ours(record.key) and record.value is not None:
                self._values[record.key] = record.value
            else:
                self._values.pop(record.key, None)
        self._end = end

    def _load(self) -> bool:
        """Use the newest manifest whose parts are there. False if there are only others."""
        values = self._values
        found = [(int(m[1]), int(m[2]), m[0]) for m in map(_MANIFEST.fullmatch, values) if m]
        for *_, key in sorted(found, reverse=True):
            if key == self._manifest:
                return True
            try:
                manifest = orjson.loads(values[key])
                if manifest["version"] > VERSION:
                    raise NewerFormat(self._name, manifest["version"], VERSION)
                self._unrestored = {
                    site: [b"".join(values[k.encode()] for k in keys) for keys in parts.values()]
                    for site, parts in manifest["sites"].items()
                }
                # Version 0.1 noted only the offset.
                sent_ms = manifest.get("sent_ms", round(time.time() * 1000))
                offset, streams = int(manifest["offset"]), manifest.get("streams", {})
            except (ValueError, KeyError, TypeError, AttributeError):
                continue
            self._manifest, self._sites = key, manifest["sites"]
            self.position = Position(offset, sent_ms, streams)
            return True
        return not found

    def state(self, site: str) -> State | None:
        """What the checkpoint holds for the site. It is handed over once."""
        try:
            parts = [checkpoint.decode(data) for data in self._unrestored.pop(site, ())]
        except NewerFormat as error:
            raise UserError(f"cannot resume from {self._partition.topic}: {error}") from None
        except UserError as error:
            raise self._unreadable(str(error)) from None
        return {name: array for part in parts for name, array in part.items()} or None

    async def save(self, position: Position, changes: Changes) -> None:
        """Store the sites that changed, with the position in the input. Raises Fenced."""
        written: dict[bytes, bytes] = {}
        for site in changes.retired:
            self._sites.pop(site, None)
        for site, state in changes.states.items():
            parts = await asyncio.to_thread(_split, state, self.stored(site))
            self._sites[site] = {
                name: self._sites[site][name] if data is None else self._cut(data, written)
                for name, data in parts.items()
            }
        name = f"manifest/{self._epoch}/{next(self._serial)}".encode()
        written[name] = orjson.dumps({"version": VERSION, **asdict(position), "sites": self._sites})
        self._sizes |= {key: len(value) for key, value in written.items()}
        await self._append(list(written.items()))
        unneeded = self._sizes.keys() - self._needed() - {name}
        for key in unneeded:
            del self._sizes[key]
        # Old manifests go first, so that none is ever left without its parts.
        await self._append([(key, None) for key in sorted(unneeded)])

    def _cut(self, data: bytes, written: dict[bytes, bytes]) -> list[str]:
        part = f"part/{self._epoch}/{next(self._serial)}"
        starts = range(0, len(data), PIECE_BYTES)
        pieces = {f"{part}/{i}": data[at : at + PIECE_BYTES] for i, at in enumerate(starts)}
        written.update((key.encode(), piece) for key, piece in pieces.items())
        return list(pieces)

    def _needed(self) -> set[bytes]:
        return {k.encode() for parts in self._sites.values() for p in parts.values() for k in p}

    async def _append(self, pairs: list[tuple[bytes, bytes | None]]) -> None:
        if not pairs:
            return
        end = await self._write(pairs)
        if end == self._end + len(pairs):  # nobody else has written
            self._end = end
        elif end < self._end + len(pairs):
            raise Fenced
        else:
            await self._check_claims()

    async def _check_claims(self) -> None:
        async for record in self._cluster.log.records(self._partition, self._end):
            if record.key == _CLAIM:
                raise Fenced
            if self._is_ours(record.key) and record.value is not None:
                self._sizes[record.key] = len(record.value)  # a predecessor's goes next time
            self._end = record.offset + 1

    async def _write(self, pairs: list[tuple[bytes, bytes | None]]) -> int:
        return await self._cluster.publisher.write(self._topic, self._number, pairs)

    def _is_ours(self, key: bytes | None) -> bool:
        known = bool(key and key.startswith((b"part/", b"manifest/")))
        if not known and key != _CLAIM:
            metrics.UNREADABLE.labels(self._topic).inc()
        return known

    @property
    def _name(self) -> str:
        return f"the checkpoint in {self._partition.topic}, partition {self._number}"

    def _unreadable(self, why: str) -> UserError:
        return UserError(f"cannot read {self._name}: {why}; start afresh with a new --prefix")
