"""`aiscast compile`: fills Numba's cache, so that no later command waits for it."""


def compile() -> None:
    """Compile the kernels now. Otherwise the first command that needs them does."""
    from aiscast.cli.second_compiler import second_compiler

    with second_compiler():
        _use_every_kernel()


def _use_every_kernel() -> None:
    import tempfile
    from pathlib import Path

    from pyais.encode import encode_dict

    import aiscast
    from aiscast.sample import HUDSON
    from aiscast.sources.feed import open_feed

    with tempfile.TemporaryDirectory() as folder:
        log, state = Path(folder, "one.log"), Path(folder, "state")
        log.write_text(f"1700000000,{encode_dict({'type': 1, 'mmsi': 227000001})[0]}\n")
        list(open_feed([str(log)]))
        site = aiscast.survey(HUDSON, until="2020-01-01T06:00Z")
        for until in ("2020-01-01T06:00Z", "2020-01-01T07:00Z"):
            aiscast.run(HUDSON, site, until=until, state=state)
    aiscast.run(
        HUDSON,
        site,
        until="2020-01-01T01:00Z",
        trajectory_model="dead-reckoning",
        flow_model="persistence",
    )
