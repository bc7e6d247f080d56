import pytest

from hylord_dist.errors import InputError
from tests.formats.reading import read_whole


@pytest.fixture
def write(tmp_path):
    """Saves text under a name that says nothing about its layout."""

    def save(content, name="input.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(write):
    return lambda content, **options: read_whole(write(content), **options)


@pytest.fixture
def refusal(read):
    """The message that some content is refused with."""

    def message(content, **options):
        with pytest.raises(InputError, match=r"input\.txt") as caught:
            read(content, **options)
        return str(caught.value)

    return message
