"""From an error to its status and reply. The log gets no message, which may quote values."""

import logging
import traceback
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from cbr_xai.errors import CbrXaiError, InputError, MissingExtraError

log = logging.getLogger("cbr_xai.server")


def is_outage(error: Exception) -> bool:
    """Whether the case base or the model is at fault, and not the request."""
    return isinstance(error, CbrXaiError) and not isinstance(error, InputError | MissingExtraError)


def reply_to(error: Exception) -> tuple[int, str]:
    """The status and the message for the caller."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return HTTPStatus.UNPROCESSABLE_ENTITY, _invalid(error)
    if is_outage(error):
        log.error("A request failed with %s. Its reply has the cause.", type(error).__name__)
        return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
    if isinstance(error, CbrXaiError):
        return HTTPStatus.UNPROCESSABLE_ENTITY, str(error)
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed with %s, at:\n%s", type(error).__name__, frames)
    return HTTPStatus.INTERNAL_SERVER_ERROR, "The server failed. Its log says where."


def _invalid(error: RequestValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "json_invalid" or tuple(first["loc"]) == ("body",):
        return "The body must be a JSON object, sent with Content-Type: application/json."
    place = ".".join(map(str, first["loc"][1:]))
    if first["loc"][-2:] == ("subject", "str"):  # the first of the types that it may have
        return f"{place.removesuffix('.str')}: Input should be text or a whole number."
    return f"{place}: {first['msg']}."
