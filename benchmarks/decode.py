"""Bytes to decoded reports on one core, checksums included: aiscast, aiscat and pyais."""

import argparse
import gzip
import time
from collections.abc import Callable, Iterator
from functools import reduce
from operator import xor
from pathlib import Path
from zoneinfo import ZoneInfo

import aiscat
import numpy as np
import pyais
from pyais.exceptions import AISBaseException

from aiscast.nmea.decoder import Decoder
from aiscast.nmea.lines import LineBuffer
from aiscast.nmea.statics import _decode
from aiscast.sources.files import CHUNK_BYTES
from benchmarks.datasets import TRAFFIC

AISCAT_CHUNK_BYTES = 65_536  # its own default


def _chunks(text: bytes, size: int) -> list[bytes]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def _is_intact(sentence: bytes) -> bool:
    body, _, checksum = sentence[1:].rstrip().rpartition(b"*")
    return checksum == b"%02X" % reduce(xor, body, 0)


def by_aiscast(log: bytes) -> Iterator[np.ndarray]:
    _decode.cache_clear()
    decoder = Decoder("seine", ZoneInfo("Europe/Paris"))
    lines = map(LineBuffer().feed, _chunks(log, CHUNK_BYTES))
    return (decoded.rows for decoded in decoder.feed_all(lines))


def by_aiscat(sentences: bytes, output: str) -> int:
    chunks = _chunks(sentences, AISCAT_CHUNK_BYTES)
    return sum(1 for _ in aiscat.iter_decode(chunks, format=output))


def by_pyais(sentences: bytes) -> int:
    count = 0
    for message in pyais.IterMessages(sentences.splitlines()):
        try:
            count += message.is_valid and message.decode() is not None
        except AISBaseException:
            continue
    return count


def _best(run: Callable[[], int], repeats: int) -> tuple[float, int]:
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        messages = run()
        seconds.append(time.process_time() - started)
    return min(seconds), messages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    paths = TRAFFIC["seine"].files(parser.parse_args().data)
    log = b"".join(gzip.decompress(Path(path).read_bytes()) for path in paths)
    # The others cannot read these timestamps, so they are spared them. aiscast is not.
    lines = log.splitlines(keepends=True)
    bare = [line[line.index(b"!") :] for line in lines]
    # aiscat decodes sentences with a wrong checksum too, so it gets none of those.
    sentences = b"".join(line for line in bare if _is_intact(line))

    rows = np.concatenate(list(by_aiscast(log)))
    ours = rows[np.isfinite(rows["lon"] + rows["lat"])]
    theirs = np.array(
        [
            (message["mmsi"], message["lon"], message["lat"])
            for message in aiscat.iter_decode([sentences])
            if message["type"] in (1, 2, 3, 18, 19, 27) and abs(message.get("lon", 181)) <= 180
        ]
    )
    found = np.column_stack([ours["mmsi"], ours["lon"], ours["lat"]])
    np.testing.assert_allclose(found, theirs, rtol=0, atol=2e-5)
    print(f"{len(lines):,} lines; aiscast and aiscat agree on all {len(ours):,} positions")

    results = {
        "aiscast, kept": _best(lambda: sum(map(len, list(by_aiscast(log)))), 15),
        # As in a run, and as aiscat's messages are below: each batch is dropped after use.
        "aiscast, streamed": _best(lambda: sum(map(len, by_aiscast(log))), 15),
        "aiscat, json": _best(lambda: by_aiscat(sentences, "json"), 15),
        "aiscat, dictionary": _best(lambda: by_aiscat(sentences, "dictionary"), 15),
        "pyais": _best(lambda: by_pyais(sentences), 2),
    }
    kept_s, streamed_s = (results[f"aiscast, {way}"][0] for way in ("kept", "streamed"))
    for name, (seconds, messages) in results.items():
        assert abs(messages - len(rows)) <= 10, f"{name} gave {messages} messages"
        rate = f"{len(lines) / seconds:>11,.0f} lines per CPU second"
        factors = f"{seconds / streamed_s:5.1f} times streamed, {seconds / kept_s:4.1f} times kept"
        print(f"{name:<20}{messages:>9,} messages {rate} {factors}")


if __name__ == "__main__":
    main()
