"""The types of the JSON that describe.c prints: job kinds, fields, formats and errors."""

import json
from pathlib import Path
from typing import Any, TypedDict


class Field(TypedDict):
    name: str
    help: str
    type: str
    applies: str | None
    required: bool
    whole: bool
    per_axis: bool
    or_object: bool
    choices: list[str]
    bounds: dict[str, float]
    default: Any


class Job(TypedDict):
    help: str
    example: str  # an example request, as JSON text
    main_field: str | None
    takes_inputs: bool
    answers_with_arrays: bool
    fields: list[Field]


class Description(TypedDict):
    version: str
    jobs: dict[str, Job]
    formats: dict[str, str]  # the media type of each format
    errors: dict[str, int]  # the HTTP status of each error code
    figures: list[str]  # the numeric members that an error report may have
    dtypes: list[str]
    step_fields: list[Field]


def read(path: str) -> Description:
    description: Description = json.loads(Path(path).read_text())
    return description


def explanation(field: Field) -> str:
    default = field["default"]
    text = field["help"] + (f"; applies {field['applies']}" if field["applies"] else "")
    if default is None or default is False:
        return text
    return (
        f"{text} ({default:g})"
        if isinstance(default, float)
        else f"{text} ({str(default).lower()})"
    )
