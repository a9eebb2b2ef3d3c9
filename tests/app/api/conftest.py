import pytest

from spotcast.app.api.schemas.example import example


@pytest.fixture
def body():
    """A sound request, free to change."""
    return example()
