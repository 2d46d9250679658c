"""Tasks: computations that pause to ask the model, so that many can share one call.

A task is a generator. It yields coded rows, is sent the model's outputs for them, and returns its
result. ``gather`` turns several tasks into one; ``run`` drives a task with a model.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.errors import ModelError
from cbr_xai.records import Cost

T = TypeVar("T")
Task: TypeAlias = Generator[Matrix, Matrix, T]


def run(task: Task[T], model: Callable[[Matrix], Matrix]) -> T:
    """Drive a task to its end. A failure of the model is raised inside the task."""

    def answered(rows: Matrix) -> Task[Matrix]:
        yield from ()
        return model(rows)

    try:
        next(_drive(task, answered))
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("a task that is answered at once never pauses")


def _drive(task: Task[T], answer: Callable[[Matrix], Task[Matrix]]) -> Task[T]:
    """Pass each of a task's requests to ``answer``, and the reply or the failure back."""
    try:
        rows = next(task)
        while True:
            try:
                outputs = yield from answer(rows)
            except ModelError as error:
                rows = task.throw(error)
            else:
                rows = task.send(outputs)
    except StopIteration as stop:
        result: T = stop.value
        return result


def gather(tasks: Sequence[Task[Any]]) -> Task[list[Any]]:
    """Run tasks side by side, with one model call a round."""
    results: list[Any] = [None] * len(tasks)
    replies: dict[int, Any] = dict.fromkeys(range(len(tasks)))
    while True:
        requests = {}
        for position, reply in replies.items():
            task = tasks[position]
            try:
                failed = isinstance(reply, ModelError)
                requests[position] = task.throw(reply) if failed else task.send(reply)
            except StopIteration as stop:
                results[position] = stop.value
        if not requests:
            return results
        replies = dict(zip(requests, (yield from ask_each(list(requests.values()))), strict=True))


def ask_each(requests: list[Matrix]) -> Task[list[Matrix | ModelError]]:
    """Answer the requests in one call; if the model fails, halve them until the cause is alone."""
    try:
        outputs = yield requests[0] if len(requests) == 1 else np.concatenate(requests)
    except ModelError as error:
        if len(requests) == 1:
            return [error]
        half = len(requests) // 2
        return (yield from ask_each(requests[:half])) + (yield from ask_each(requests[half:]))
    replies: list[Matrix | ModelError] = []
    start = 0
    for rows in requests:
        replies.append(outputs[start : start + len(rows)])
        start += len(rows)
    return replies


def metered(task: Task[T], cost: Cost) -> Task[T]:
    """The same task, counting the calls and rows it would need if it ran alone."""

    def count(rows: Matrix) -> Matrix:
        cost["model_calls"] += 1
        cost["model_rows"] += len(rows)
        return rows

    return relayed(task, count)


def relayed(task: Task[T], check: Callable[[Matrix], Matrix]) -> Task[T]:
    """The same task, whose rows pass through ``check`` on their way to the model."""

    def checked(rows: Matrix) -> Task[Matrix]:
        return (yield check(rows))

    return _drive(task, checked)


def attempt(method: Callable[..., Any], *arguments: Any) -> Task[Any]:
    """Call an explainer, whether it is a task or a plain function; return what it raises."""
    try:
        result = method(*arguments)
        return (yield from result) if isinstance(result, Generator) else result
    except Exception as error:
        return error


def run_each(tasks: Sequence[Task[T]], model: Callable[[Matrix], Matrix]) -> list[T | ModelError]:
    """Drive tasks side by side. Where the model fails on one, the others go on."""

    def caught(task: Task[T]) -> Task[T | ModelError]:
        try:
            return (yield from task)
        except ModelError as error:
            return error

    return run(gather([caught(task) for task in tasks]), model)
