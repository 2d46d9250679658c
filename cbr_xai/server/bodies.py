"""What requests to the API hold, and the OpenAPI schema for this case base's own rows."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from cbr_xai.records import Json

_TYPES = {"number": "number", "date": "string"}
_CATEGORY_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Question(_Body):
    row: dict[str, Any]
    subject: str | int | None = Field(None, description="Whom the row is about, for the audit.")
    desired: Any = Field(None, description="The outcome to reach: a label, or [low, high].")
    full: bool = Field(False, description="Run every method, as populate does.")


class Questions(_Body):
    questions: list[Question] = Field(max_length=10_000)


class FileOptions(BaseModel):
    """The query of an upload."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field("upload.csv", description="For messages. Its ending gives the format.")
    ending: str = Field("", description="Such as .jsonl, if the name has none.")
    subject: str | None = None
    desired: str | None = None
    full: bool = False
    encoding: str | None = None
    decimal: str | None = None
    errors_as_missing: bool = False
    with_past: bool = Field(False, description="Add `past`: history and precedents in words.")
    skipped: int = Field(0, ge=0, description="Added to the row numbers in messages.")


class Neighbourhood(_Body):
    row: dict[str, Any]
    count: int = Field(5, ge=1, le=100)


class Trial(_Body):
    values: dict[str, Any] = Field(description="The values to replace, by feature.")


class Feedback(_Body):
    verdict: Literal["accept", "reject"] | None = None
    infeasible: list[str] = Field([], description="Features that this person cannot change.")
    dispute: list[str] = Field([], description="Reasons that the reviewer doubts.")
    note: str | None = None
    reviewer: str | None = None


class Problem(_Body):
    """The body of every reply with a status of 400 or more."""

    error: str = Field(description="The cause and the remedy.")


def with_features(schema: Json, features: list[Json], overview: Json) -> Json:
    """A copy of the routes' schema in which a row and an outcome are this case base's."""
    models = dict(schema["components"]["schemas"])
    columns = {feature["name"]: _column(feature) for feature in features}
    required = list(columns)
    if overview["id_column"]:
        columns.setdefault(overview["id_column"], {"type": "string", "description": "The subject."})
    models["Row"] = {"type": "object", "properties": columns, "required": required}
    own: Json = {"row": {"$ref": "#/components/schemas/Row"}}
    models["Neighbourhood"] = _with_properties(models["Neighbourhood"], own)
    if labels := [each["outcome"] for each in overview["outcomes"]]:
        own["desired"] = {"enum": [*labels, None], "description": "The outcome to reach."}
    models["Question"] = _with_properties(models["Question"], own)
    bearer = {"token": {"type": "http", "scheme": "bearer"}}
    components = {"schemas": models, "securitySchemes": bearer}
    return schema | {"components": components, "security": [{"token": []}]}


def _with_properties(model: Json, properties: Json) -> Json:
    return model | {"properties": model["properties"] | properties}


def _column(feature: Json) -> Json:
    """Any value may be null, which means that it is missing."""
    if feature["kind"] == "integer":
        return {"type": ["integer", "null"]}
    if feature["kind"] != "category":
        return {"type": [_TYPES[feature["kind"]], "null"], "description": f"A {feature['kind']}."}
    listed = feature["categories"]
    types = sorted({_CATEGORY_TYPES[type(value)] for value in listed}) or ["string", "number"]
    values = {"enum": [*listed, None]} if feature["all_listed"] else {"examples": listed}
    return {"type": [*types, "null"], **values}
