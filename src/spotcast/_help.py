"""`help()` describes a keyword in the words of its option, as `--help` and the service's reference do."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import TypeVar

from spotcast.model.options import Keywords

Function = TypeVar("Function", bound=Callable[..., object])

_PARAMETERS = re.compile(r"Parameters\n-+\n(?:.+\n)+")  # up to the next empty line


def with_options(*groups: type[Keywords]) -> Callable[[Function], Function]:
    """Adds to a docstring's Parameters each keyword of these `groups` that it does not list itself."""
    fields = {name: field for group in groups for name, field in group.model_fields.items()}

    def complete(function: Function) -> Function:
        text, added = inspect.getdoc(function) or "", ""
        listed = {name for names in re.findall(r"(?m)^(\S.*) : ", text) for name in names.split(", ")}
        for name in inspect.signature(function).parameters:
            if name in fields and name not in listed:
                description = textwrap.fill(str(fields[name].description), 100)
                added += f"{name}\n{textwrap.indent(description, '    ')}\n"
        function.__doc__ = _PARAMETERS.sub(lambda section: section[0] + added, text)
        return function

    return complete
