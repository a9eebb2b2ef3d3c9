"""What the commands that train need beyond the service's own dependencies."""

from importlib.util import find_spec


def require_train_extra() -> None:
    from spotcast.model.errors import SpotcastError

    if not all(map(find_spec, ("torch", "onnxscript", "safetensors"))):
        raise SpotcastError(
            "training needs the train extra. In spotcast's folder, with its venv active: "
            "pip install --constraint constraints.txt --editable '.[train]'"
        )
