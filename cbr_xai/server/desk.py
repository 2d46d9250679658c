"""The review desk's routes. Every page is plain HTML with forms, and no script."""

import functools
from contextlib import aclosing
from itertools import islice
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi.responses import RedirectResponse

from cbr_xai.errors import InputError, MissingExtraError, ModelError
from cbr_xai.explanation import Explanation, Failure
from cbr_xai.records import Json
from cbr_xai.server.api import recorded, service_of
from cbr_xai.server.pages import page, render
from cbr_xai.server.service import Service
from cbr_xai.uploads import Upload

router = APIRouter(include_in_schema=False)
_PAGE = 25  # decisions in a list
_UPLOAD_SHOWN = 200  # explained rows on the page that follows an upload; as many failed ones
Text = Annotated[str, Form()]
Names = Annotated[list[str], Form(default_factory=list)]


@router.get("/desk.css")
async def style() -> Response:
    return Response(_style(), media_type="text/css")


@functools.cache
def _style() -> str:
    return render("desk.css")


@router.get("/")
@router.get("/decisions")
async def decisions(
    request: Request,
    search: str = "",
    outcome: str = "",
    reason: str = "",
    review: str = "",
    before: int | None = None,
) -> Response:
    service, queue = service_of(request), request.scope["path"] == "/"
    asked = {"search": search, "outcome": outcome, "reason": reason, "review": review}
    given: Json = {name: value for name, value in asked.items() if value}

    def read() -> list[Json]:
        lines = service.audit.browse(queue=queue, before=before, origin="query", **given)
        return list(islice(lines, _PAGE + 1))

    lines, problem = [], ""
    try:
        lines = await service.reading(read)
    except InputError as error:
        problem = str(error)
    more = len(lines) > _PAGE
    return page(
        request,
        "decisions.html",
        422 if problem else 200,
        queue=queue,
        lines=lines[:_PAGE],
        asked=asked,
        problem=problem,
        newest=before and f"?{urlencode(given)}",
        older=more and f"?{urlencode(given | {'before': lines[_PAGE - 1]['id']})}",
        **await _described(service),
    )


@router.get("/next")
async def next_waiting(request: Request) -> Response:
    service = service_of(request)
    line = await service.reading(lambda: next(service.audit.browse(queue=True, origin="query"), {}))
    return RedirectResponse(f"/decisions/{line['id']}" if line else "/", 303)


async def _described(service: Service) -> Json:
    engine = service.engine
    return await service.answering(
        lambda: {"about": engine.describe(), "features": engine.features()}
    )


@router.get("/decisions/{id}")
async def decision(
    id: int,
    request: Request,
    done: Literal["", "review", "notice", "unchanged"] = "",
    replaces: int | None = None,
) -> Response:
    return await _decision(request, id, done=done, replaces=replaces)


async def _decision(request: Request, id: int, status: int = 200, **state: Any) -> Response:
    service = service_of(request)
    audit, described = service.audit, await _described(service)
    explanation = await recorded(service, audit.explanation, id)
    blank = dict.fromkeys(["done", "replaces", "trial", "typed", "problem", "said"])

    def build() -> Response:
        line = next(audit.browse(f"#{id}", before=id + 1, subject=explanation.subject), None)
        context = {"explanation": explanation, "line": line, "shown": audit.show(id)}
        try:
            notice = {"text": explanation.notice(service.wording)}
        except InputError as error:  # the wording names a feature that this record lacks
            notice = {"problem": str(error)}
        context |= {"notice": notice} | described | blank | state
        return page(request, "decision.html", status, **context)

    return await service.reading(build)


@router.post("/decisions/{id}/what-if")
async def what_if(id: int, request: Request) -> Response:
    """Only the fields that were edited are read again, so the others keep their exact values."""
    service, form = service_of(request), await _form(request)
    typed = _values(form)
    edited = {name: text for name, text in typed.items() if text != form.get(f"was:{name}")}
    try:
        trial = await service.answering(service.engine.what_if, id, edited)
    except (InputError, ModelError) as error:
        return await _decision(request, id, 422, typed=typed, trial={"problem": str(error)})
    return await _decision(request, id, typed=typed, trial=trial)


@router.post("/decisions/{id}/review")
async def review(
    id: int,
    request: Request,
    infeasible: Names,
    dispute: Names,
    verdict: Text = "",
    note: Text = "",
) -> Response:
    """Feedback that changes the question is followed at once by the new answer."""
    service = service_of(request)
    record = await recorded(service, service.audit.show, id)
    said: Json = {"infeasible": infeasible, "dispute": dispute, "note": note.strip() or None}
    try:
        reviewer = request.state.reviewer or None
        feedback = service.engine.feedback
        await service.answering(feedback, id, verdict or None, reviewer=reviewer, **said)
    except InputError as error:
        return await _decision(request, id, 422, problem=str(error), said=said)
    if verdict == "reject" or infeasible:
        return await explain_again(id, request, record)
    return RedirectResponse(f"/decisions/{id}?done=review", 303)


@router.post("/decisions/{id}/again")
async def again(id: int, request: Request) -> Response:
    service = service_of(request)
    return await explain_again(id, request, await recorded(service, service.audit.show, id))


async def explain_again(id: int, request: Request, record: Json) -> Response:
    question = {"row": record["instance"], "subject": record["subject"]}
    question |= {key: record["question"][key] for key in ("desired", "full")}
    result = await service_of(request).explain(question)
    if isinstance(result, Failure):
        problem = f"Any review is saved, but there is no new answer: {result.error}"
        return await _decision(request, id, problem=problem)
    then = "done=unchanged" if result.id == id else f"replaces={id}"
    return RedirectResponse(f"/decisions/{result.id}?{then}", 303)


@router.post("/decisions/{id}/notice")
async def issue(id: int, request: Request) -> Response:
    service = service_of(request)
    try:
        await service.answering(service.engine.issue, id, service.wording)
    except InputError as error:
        return await _decision(request, id, 422, problem=str(error))
    return RedirectResponse(f"/decisions/{id}?done=notice", 303)


@router.get("/new")
async def new(request: Request) -> Response:
    return await _new(request)


async def _new(request: Request, status: int = 200, **state: Any) -> Response:
    blank: Json = {"typed": {}, "form": {}, "problem": "", "upload_problem": ""}
    described = await _described(service_of(request))
    return page(request, "new.html", status, **blank | described | state)


@router.post("/new")
async def explain_typed(request: Request) -> Response:
    form = await _form(request)
    question: Json = {key: form.get(key) or None for key in ("subject", "desired")}
    row, problem = _values(form), "Every value is empty. Fill in those that are known."
    if any(row.values()):  # a stray Enter must not put an empty row on record for good
        result = await service_of(request).explain(question | {"row": row})
        if not isinstance(result, Failure):
            return RedirectResponse(f"/decisions/{result.id}", 303)
        problem = result.error
    return await _new(request, 422, typed=row, form=form, problem=problem)


@router.post("/upload")
async def explain_uploaded(
    request: Request,
    file: UploadFile,
    encoding: Text = "",
    decimal: Text = "",
    errors_as_missing: Annotated[bool, Form()] = False,
) -> Response:
    reading: Json = {"encoding": encoding.strip() or None, "decimal": decimal or None}
    reading["errors_as_missing"] = errors_as_missing
    upload = Upload(file.filename or "upload", await file.read())
    shown: dict[type, list[Any]] = {Explanation: [], Failure: []}
    counts = dict.fromkeys(shown, 0)
    try:
        async with aclosing(service_of(request).explain_upload(upload, **reading)) as results:
            async for result in results:
                counts[kind := type(result)] += 1
                if counts[kind] <= _UPLOAD_SHOWN:
                    shown[kind].append(result)
    except (InputError, MissingExtraError) as error:
        return await _new(request, 422, upload_problem=str(error))
    if counts == {Explanation: 1, Failure: 0}:
        return RedirectResponse(f"/decisions/{shown[Explanation][0].id}", 303)
    found = {"explanations": shown[Explanation], "failures": shown[Failure]}
    totals = {"explained": counts[Explanation], "failed": counts[Failure]}
    return page(request, "uploaded.html", 200, name=upload.name, **found, **totals)


@router.get("/overview")
async def overview(request: Request, verify: bool = False) -> Response:
    service = service_of(request)
    audit = service.audit
    found = {
        "summary": await service.checking(audit.summary),
        "importance": await service.checking(audit.importance),
        "verification": await service.checking(audit.verify) if verify else None,
    }
    return page(request, "overview.html", 200, **found, **await _described(service))


async def _form(request: Request) -> dict[str, str]:
    """A wide table has two fields for each of its columns."""
    async with request.form(max_files=0, max_fields=10_000) as form:
        return {name: str(value) for name, value in form.items()}


def _values(form: dict[str, str]) -> dict[str, str]:
    """The row that templates/fields.html sends."""
    typed = {n.removeprefix("value:"): text for n, text in form.items() if n.startswith("value:")}
    return typed | {column: "1" for n, column in form.items() if n.startswith("on:") and column}
