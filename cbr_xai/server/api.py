"""The routes for other programs. docs/serve.md describes them."""

import json
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST

from cbr_xai.errors import InputError, RowError
from cbr_xai.explanation import Failure
from cbr_xai.records import Json
from cbr_xai.reports import past
from cbr_xai.server import bodies
from cbr_xai.server.errors import reply_to
from cbr_xai.server.service import Result, Service
from cbr_xai.uploads import Upload

T = TypeVar("T")
router = APIRouter(responses={422: {"model": bodies.Problem, "description": "Bad input"}})


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def json_reply(data: object, status: int = 200) -> Response:
    """Records are plain JSON data already, so FastAPI's slower encoder is not needed."""
    return Response(json.dumps(data, allow_nan=False), status, media_type="application/json")


async def recorded(service: Service, read: Callable[[int], T], id: int) -> T:
    """What ``read`` gives for a record, or 404 if there is none or it was erased."""
    try:
        return await service.reading(read, id)
    except InputError as error:
        raise HTTPException(404, str(error)) from error


async def _about(request: Request, id: int) -> Service:
    """The service, once it is sure that this record exists."""
    service = service_of(request)
    await recorded(service, service.audit.show, id)
    return service


@router.post("/v1/explanations")
async def explain(question: bodies.Question, request: Request) -> Response:
    """Explain one row. The reply is its record, and is sent only after that is committed."""
    result = await service_of(request).explain(dict(question))
    if isinstance(result, Failure):
        raise RowError(result.error)
    return json_reply(result.record)


@router.post("/v1/explanations/batch")
async def explain_batch(body: bodies.Questions, request: Request) -> Response:
    """Explain many rows. One that fails has `row`, `subject` and `error` in place of a record."""
    results = await service_of(request).explain_all([dict(each) for each in body.questions])
    numbered = (
        replace(r, row=n) if isinstance(r, Failure) else r for n, r in enumerate(results, 1)
    )
    return json_reply({"results": [_plain(result) for result in numbered]})


@router.post("/v1/uploads", response_class=StreamingResponse)
async def explain_file(request: Request, asked: Annotated[bodies.FileOptions, Query()]) -> Response:
    """Explain the table or image that is the body. The reply has a line of JSON for each row.

    The last line is `{"done": true}`, or `{"done": false, "error": ...}` if the work broke off.
    """
    service = service_of(request)
    upload = Upload(asked.name, await request.body(), asked.skipped, asked.ending)
    options = asked.model_dump(exclude={"name", "skipped", "ending", "with_past"})
    overrides = _overrides(request.headers.get("cbr-xai-set", "{}"))
    results = service.explain_upload(upload, overrides=overrides, **options)
    first = await anext(results)  # a fault in the whole table still gets its own status

    async def line(result: Result) -> str:
        data = _plain(result)
        if asked.with_past and not isinstance(result, Failure):
            data = data | {"past": await service.answering(lambda: list(past.lines(result)))}
        return json.dumps(data) + "\n"

    async def lines() -> AsyncIterator[str]:
        end: Json = {"done": True}
        try:
            yield await line(first)
            async for result in results:
                yield await line(result)
        except Exception as error:
            end = {"done": False, "error": reply_to(error)[1]}
        yield json.dumps(end) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


def _overrides(header: str) -> Json:
    """Values for every row come in a header, since a proxy would log them in the address."""
    try:
        return dict(json.loads(header).items())
    except (ValueError, AttributeError, RecursionError):
        raise InputError("The header CBR-XAI-Set must be a JSON object of values.") from None


@router.get("/v1/explanations/{id}")
async def record(id: int, request: Request) -> Response:
    """A record, with its `repeats`, `feedback` and `notices` if it has any."""
    service = service_of(request)
    return json_reply(await recorded(service, service.audit.show, id))


@router.get("/v1/explanations/{id}/similar")
async def precedents(
    id: int, request: Request, count: Annotated[int, Query(ge=1, le=100)] = 5
) -> Response:
    """The recorded decisions nearest to this one."""
    return await _similar(await _about(request, id), id, count)


@router.post("/v1/similar")
async def similar(body: bodies.Neighbourhood, request: Request) -> Response:
    """The recorded decisions nearest to a row. Nothing is stored."""
    service = service_of(request)
    if not await service.answering(service.engine.features):  # its names would be read as files
        raise InputError("this case base is about images. Ask for a record's precedents by its id.")
    return await _similar(service, body.row, body.count)


async def _similar(service: Service, asked: int | Json, count: int) -> Response:
    found = await service.answering(service.engine.similar, asked, count)
    return json_reply({"similar": found, "other_outcome": found.other_outcome})


@router.post("/v1/explanations/{id}/what-if")
async def what_if(id: int, body: bodies.Trial, request: Request) -> Response:
    """What the model says of this row with some values replaced. Nothing is stored."""
    service = await _about(request, id)
    return json_reply(await service.answering(service.engine.what_if, id, body.values))


@router.post("/v1/explanations/{id}/feedback")
async def feedback(id: int, body: bodies.Feedback, request: Request) -> Response:
    """Accept or reject an explanation, dispute reasons, or name what cannot be changed."""
    service = await _about(request, id)
    await service.answering(service.engine.feedback, id, **dict(body))
    return await record(id, request)


@router.get("/v1/explanations/{id}/notice")
async def preview_notice(id: int, request: Request) -> Response:
    """The notice for the person concerned, without putting it on record."""
    service = service_of(request)
    explanation = await recorded(service, service.audit.explanation, id)
    return json_reply({"text": await service.reading(explanation.notice, service.wording)})


@router.post("/v1/explanations/{id}/notice")
async def issue_notice(id: int, request: Request) -> Response:
    """Issue the notice: its text is kept in the ledger."""
    service = await _about(request, id)
    return json_reply({"text": await service.answering(service.engine.issue, id, service.wording)})


@router.get("/v1/verification")
async def verify(request: Request, checkpoint: str | None = None) -> Response:
    """Check the ledger and every row. Unless `ok`, `problem` names the first fault."""
    service = service_of(request)
    return json_reply(await service.checking(service.audit.verify, checkpoint))


@router.get("/healthz", openapi_extra={"security": []})
async def health() -> Response:
    """Whether the server takes requests. It needs no token."""
    return json_reply({"status": "ok"})


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """Counts and times, for Prometheus."""
    return Response(service_of(request).metrics.text(), media_type=CONTENT_TYPE_LATEST)


@router.get("/openapi.json", include_in_schema=False)
async def openapi(request: Request) -> Response:
    service = service_of(request)
    features = await service.answering(service.engine.features)
    overview = await service.answering(service.engine.describe)
    return json_reply(bodies.with_features(request.app.openapi(), features, overview))


def _plain(result: Result) -> Any:
    return result.to_dict() if isinstance(result, Failure) else result.record
