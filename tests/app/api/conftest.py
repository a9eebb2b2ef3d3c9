import pytest

from app.api.example import example


@pytest.fixture
def body():
    """A sound request, free to change."""
    return example()
