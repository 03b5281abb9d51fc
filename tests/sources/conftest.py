import pytest

from tests.nmea.made_up import as_bytes


@pytest.fixture
def write(tmp_path):
    """Makes a file of bytes or of lines, and gives its path."""

    def write(content, name="archive"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else as_bytes(content))
        return str(path)

    return write
