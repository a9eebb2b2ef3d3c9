"""What training needs beyond the service's own dependencies."""

from importlib.util import find_spec

from spotcast.model.errors import SpotcastError


def require_train_extra() -> None:
    if not all(map(find_spec, ("torch", "onnxscript", "safetensors"))):
        raise SpotcastError(
            "training needs the train extra. In spotcast's folder, with its venv active: "
            "pip install --constraint constraints.txt --editable '.[train]'"
        )
