"""The engine and the audit behind the routes, each on a thread of its own."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from cbr_xai.audit.audit import Audit
from cbr_xai.engine import Engine
from cbr_xai.explanation import Explanation, Failure
from cbr_xai.records import Json
from cbr_xai.server.errors import is_outage
from cbr_xai.server.metrics import Metrics
from cbr_xai.store.entries import UpdatedError
from cbr_xai.uploads import Upload, explain_upload

T = TypeVar("T")
Result = Explanation | Failure
BATCH = 32  # questions that are answered together; a long list takes turns with other callers


class Worker:
    """One thread, which takes calls in the order in which they come."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)

    async def __call__(self, function: Callable[..., T], *args: Any, **options: Any) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, partial(function, *args, **options))

    def submit(self, function: Callable[[], object]) -> None:
        self._thread.submit(function)

    def close(self) -> None:
        self._thread.shutdown()


class Service:
    """Only ``answering`` calls the engine, so the user's model need not be safe for threads.

    ``reading`` serves pages and records, and ``checking`` the passes over the whole case base.
    Neither makes a question wait for its turn.
    """

    def __init__(self, engine: Engine, audit: Audit, wording: Json | None = None) -> None:
        self.engine, self.audit, self.wording = engine, audit, wording
        self.answering, self.reading, self.checking = Worker(), Worker(), Worker()
        self.metrics = Metrics()
        self._waiting: list[tuple[Json, asyncio.Future[Result]]] = []
        self._draining: asyncio.Task[None] | None = None

    def close(self) -> None:
        """Wait for the work that has begun."""
        for worker in (self.answering, self.reading, self.checking):
            worker.close()

    async def explain(self, question: Json) -> Result:
        """The answer, once its record is committed. Questions that wait are answered together."""
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((question, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await answer

    async def explain_all(self, questions: Sequence[Json]) -> list[Result]:
        results: list[Result] = []
        for start in range(0, len(questions), BATCH):
            results += await asyncio.gather(*map(self.explain, questions[start : start + BATCH]))
        return results

    async def explain_upload(self, upload: Upload, **options: Any) -> AsyncGenerator[Result, None]:
        results = explain_upload(self.engine, upload, **options)
        try:
            while some := await self.answering(lambda: list(islice(results, BATCH))):
                self.metrics.answered(some)
                for result in some:
                    yield result
        finally:
            self.answering.submit(results.close)  # also when the caller has gone away

    async def _drain(self) -> None:
        while taken := self._waiting[:BATCH]:
            del self._waiting[:BATCH]
            results = await self.answering(self._answer, [question for question, _ in taken])
            for (_, answer), result in zip(taken, results, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)

    def _answer(self, questions: list[Json]) -> list[Result | Exception]:
        """A fault that one question causes must not reach the callers who share its batch."""
        try:
            try:
                results = self.engine.explain_each(questions)
            except UpdatedError:  # the second attempt takes the new model or policy
                results = self.engine.explain_each(questions)
        except Exception as error:
            if len(questions) == 1 or is_outage(error):
                return [error] * len(questions)
            return [result for question in questions for result in self._answer([question])]
        self.metrics.answered(results)
        return list(results)
