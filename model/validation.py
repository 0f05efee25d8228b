"""Settings checked against their annotations by pydantic, which is imported on first use since it is slow to load."""

import difflib
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, get_origin, get_type_hints

from bertology.model.errors import BertologyError


class Must:
    """An annotation: what a setting must be, in words for the error and as pydantic's limits (`gt`, `min_length`)."""

    def __init__(self, wanted: str, **limits: float) -> None:
        self.wanted, self.limits = wanted, limits

    def __get_pydantic_core_schema__(self, kind: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        finite = {"allow_inf_nan": False} if kind is float else {}
        schema = core_schema.no_info_before_validator_function(
            lambda value: _as_meant(value, kind), handler(kind) | finite | self.limits
        )
        return core_schema.custom_error_schema(schema, "setting", custom_error_message=self.wanted)


NonEmpty = Annotated[str, Must("text", min_length=1)]
Switch = Annotated[bool, Must("true or false")]
Whole = Annotated[int, Must("a whole number")]
Count = Annotated[int, Must("a whole number above 0", gt=0)]
CountOrZero = Annotated[int, Must("a whole number of 0 or more", ge=0)]
SeedNumber = Annotated[int, Must("a whole number from 0 to 2^63 - 1", ge=0, lt=2**63)]
Positive = Annotated[float, Must("a number above 0", gt=0)]
PositiveOrZero = Annotated[float, Must("a number of 0 or more", ge=0)]
BelowOne = Annotated[float, Must("at least 0 and below 1", ge=0, lt=1)]


def validated(schema: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """`values`, each as the type that `schema` (a dataclass or a TypedDict) gives its key. Keys may be left out."""
    from pydantic import ValidationError

    adapters, found = _adapters(schema), {}
    for key, value in values.items():
        if key not in adapters:
            near = difflib.get_close_matches(key, adapters, n=1)
            hint = f"Did you mean {near[0]!r}?" if near else f"The keys are: {', '.join(adapters)}."
            raise BertologyError(f"Unknown key {key!r}. {hint}")
        try:
            found[key] = adapters[key].validate_python(value, strict=True)
        except ValidationError as error:
            wanted = error.errors()[0]["msg"].removeprefix("Input should be ")
            raise BertologyError(f"{key} must be {wanted}, not {value!r}.") from None
    return found


@cache
def _adapters(schema: type) -> dict[str, Any]:
    from pydantic import TypeAdapter

    return {key: TypeAdapter(hint) for key, hint in get_type_hints(schema, include_extras=True).items()}


def _as_meant(value: Any, kind: Any) -> Any:
    """Files give lists for tuples and 15e6 for a count, and sweeps give numpy scalars. "1" and true are no numbers."""
    if get_origin(kind) is tuple:
        return tuple(value) if isinstance(value, list | tuple) else (value,)
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    return int(value) if kind is int and isinstance(value, float) and value.is_integer() else value
