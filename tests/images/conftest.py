import pytest

from cbr_xai import Engine
from tests.images.planted import LABELS, REGIONS, by_mouth, faces


@pytest.fixture
def create(tmp_path):
    """Makes case bases on the planted faces; any argument of ``Engine.create`` can be replaced."""
    made = []

    def create(**given):
        defaults = {"model": by_mouth, "data": faces(40), "regions": REGIONS, "labels": LABELS}
        made.append(Engine.create(tmp_path / f"cases{len(made)}", **defaults | given))
        return made[-1]

    yield create
    for engine in made:
        engine.close()
