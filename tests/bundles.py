"""Small bundles, made from the stored one without tracing a graph."""

from pathlib import Path

from safetensors.numpy import load

from spotcast.model.bundle import MANIFEST, WEIGHTS, Bundle, digest, open_bundle

TINY = Path(__file__).parent / "model" / "bundle-format-1"


def variant(number, base=None, **fields):
    """A sound bundle whose weights, and so whose forecasts, differ with `number`."""
    base = base or open_bundle(TINY)
    skip = load(base.files[WEIGHTS])["skip.weight"]
    assert base.files[WEIGHTS].count(skip.tobytes()) == 1
    weights = base.files[WEIGHTS].replace(skip.tobytes(), (skip + 0.002 * number).tobytes())
    manifest = base.manifest.model_copy(update={"digest": digest(weights), **fields})
    files = {**base.files, WEIGHTS: weights, MANIFEST: manifest.model_dump_json().encode()}
    return Bundle(base.path, manifest, files)
