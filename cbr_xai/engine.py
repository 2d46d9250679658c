"""The engine: what Python users and the command line call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from operator import length_hint
from typing import Any, Literal, Self

from cbr_xai import arguments, batches, questions, similar
from cbr_xai.arguments import PolicyLike
from cbr_xai.audit.audit import Audit
from cbr_xai.cases.workspace import Workspace
from cbr_xai.errors import InputError, RowError
from cbr_xai.explanation import Explanation, Failure, record_id
from cbr_xai.maintenance import populate, prune, register, update
from cbr_xai.maintenance.feedback import give_feedback
from cbr_xai.maintenance.populate import Progress
from cbr_xai.memory.recall import Memory
from cbr_xai.metrics.checks import whole_number
from cbr_xai.problem.budget import expected_time
from cbr_xai.problem.define import Choices
from cbr_xai.problem.overview import overview
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.settings import Settings
from cbr_xai.records import Instance, Json, Record, Value
from cbr_xai.reports.notebook import Batch, Similar
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.location import Location
from cbr_xai.tables.options import reads_tables
from cbr_xai.tables.rows import Row
from cbr_xai.workers.dispatch import Workers


class Engine:
    """A case base and its model. Use ``create`` or ``open``; docs/api.md has the details."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._memory = workspace, Memory(workspace.store, workspace)

    @classmethod
    @reads_tables
    def create(
        cls,
        casebase: Location = None,
        model: Any = None,
        data: Any = None,
        *,
        target: str | None = None,
        policy: PolicyLike = None,
        threshold: Mapping[Any, float] | None = None,
        id_column: str | None = None,
        seed: int = 0,
        categorical: Sequence[str] = (),
        labels: Sequence[Value] | None = None,
        reference: Value = None,
        plugins: Sequence[Any] = (),
        regions: Any = None,
        image_size: int | tuple[int, int] | None = None,
        calling: Json | None = None,
        **settings: Any,
    ) -> Self:
        """Make a case base for a model and the table or images it was trained on."""
        if model is None or data is None:
            raise InputError("give a model and its data: Engine.create(casebase, model, data).")
        CaseBase.ensure_absent(casebase)
        choices = Choices(
            target=arguments.column(target, "target"),
            id_column=arguments.column(id_column, "id_column"),
            categorical=arguments.names(categorical),
            labels=labels,
            policy=arguments.as_policy(policy),
            threshold=arguments.cutoffs(threshold) or {},
            reference=reference,
            settings=Settings().changed(settings),
            seed=whole_number(seed, "the seed", least=0),
            regions=regions,
            image_size=image_size,
            calling=calling,
        )
        model, source = register.named_model(model)
        choices = replace(choices, source=source)
        problem = register.new_problem(model, data, choices, plugins)
        store = CaseBase.create(
            casebase, problem.spec.to_json(), problem.references, problem.blobs()
        )
        engine = cls(Workspace(store, None, plugins))
        engine._workspace.use(model, named=source is not None)
        return engine

    @classmethod
    def open(
        cls, casebase: Location = None, model: Any = None, *, plugins: Sequence[Any] = ()
    ) -> Self:
        """Open a case base. A model that came from a file is loaded when it is first needed."""
        engine = cls(Workspace(CaseBase.open(casebase), None, plugins))
        if model is not None:
            model, source = register.named_model(model)
            engine._workspace.use(model, named=source is not None)
            problem = engine._workspace.view().problem
            if problem.references:  # after they are all erased, `update` must still be reachable
                problem.outputs_for(problem.rows[:0])
        return engine

    def close(self) -> None:
        self._workspace.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def describe(self) -> Json:
        """What was understood of the model and the table: features, outcomes and rules."""
        view = self._workspace.view(with_model=False)
        return {
            "casebase": view.store.location,
            "budget": expected_time(view.problem),
            **overview(view.problem),
        }

    @property
    def audit(self) -> Audit:
        """The checks over this case base, with this engine's model."""
        workspace = self._workspace
        return Audit(workspace.store, workspace.model, workspace.plugins, self._memory)

    @reads_tables
    def populate(
        self,
        data: Any = None,
        count: int = 200,
        *,
        jobs: int = 1,
        scheduler: str | None = None,
        progress: Progress = lambda done, total: None,
        regions: Any = None,
    ) -> populate.Populated:
        """Run the whole panel on ``count`` diverse rows of ``data``, or of the reference rows."""
        if isinstance(data, Integral):  # populate(200)
            data, count = None, int(data)
        count, workers = whole_number(count, "count"), Workers(jobs, scheduler)
        view = self._workspace.view()
        view.problem.require_references()
        stored = view.problem.references
        rows = (
            [Row(f"reference row {r['id']}", r["subject"], r["instance"], None) for r in stored]
            if data is None
            else arguments.rows(view, data, {}, regions)
        )
        return populate.populate(view, rows, count, workers, progress)

    @reads_tables
    def explain(
        self,
        row: Any,
        *,
        desired: Any = None,
        full: bool = False,
        subject: str | None = None,
        regions: Any = None,
        **settings: Any,
    ) -> Explanation:
        """Explain one row: a dict, a Series, a one-row DataFrame, or an image or its file."""
        view = self._workspace.view()
        asked, *others = arguments.about(subject, arguments.rows(view, row, {}, regions))
        if others:
            raise InputError(f"there are {len(others) + 1} rows. Use explain_many for them.")
        question = arguments.question(view, desired, full, settings)
        ((_, outcome),) = batches.answer(view, [asked], question, Workers())
        if isinstance(outcome, RowError):
            raise outcome
        return _explanation(view.problem, outcome, self._memory)

    def explain_many(self, rows: Any, **options: Any) -> Batch:
        """All of ``stream``, as a list."""
        return Batch(self.stream(rows, **options))

    @reads_tables
    def stream(
        self,
        rows: Any,
        *,
        desired: Any = None,
        full: bool = False,
        jobs: int = 1,
        scheduler: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        regions: Any = None,
        subject: str | None = None,
        progress: Progress = lambda done, total: None,
        **settings: Any,
    ) -> Iterator[Explanation | Failure]:
        """Explain a frame or file row by row, each as soon as it is stored, in order."""
        view, workers = self._workspace.view(), Workers(jobs, scheduler)
        question = arguments.question(view, desired, full, settings)
        asked = arguments.about(subject, arguments.rows(view, rows, overrides or {}, regions))
        total = length_hint(asked)

        def results() -> Iterator[Explanation | Failure]:
            progress(0, total)
            answers = batches.answer(view, asked, question, workers)
            for number, (row, outcome) in enumerate(answers, start=1):
                progress(number, total)
                if isinstance(outcome, RowError):
                    yield Failure(number, row.subject, str(outcome))
                else:
                    yield _explanation(view.problem, outcome, self._memory)

        return results()

    def explain_each(self, asked: Sequence[Mapping[str, Any]]) -> Batch:
        """Questions that each have their own ``row``, ``subject``, ``desired`` and ``full``."""
        view = self._workspace.view()
        return Batch(
            each if isinstance(each, Failure) else _explanation(view.problem, each, self._memory)
            for each in questions.answer_each(view, asked)
        )

    def what_if(self, explanation: Explanation | int, values: Mapping[str, Any]) -> Json:
        """What the model says of a recorded row with some values replaced. Nothing is stored."""
        view = self._workspace.view()
        return questions.what_if(view, view.store.get(record_id(explanation)), values)

    def features(self) -> list[Json]:
        """The columns that a row needs, with their kinds and their common categories."""
        return list(questions.features(self._workspace.view(with_model=False).problem))

    def pixel_maps(self, image: Any, *, regions: Any = None) -> dict[str, Any]:
        """The maps of Grad-CAM and integrated gradients before pooling. Nothing is stored."""
        from cbr_xai.attributions.maps import pixel_maps

        view = self._workspace.view()
        return pixel_maps(view.problem, list(arguments.rows(view, image, {}, regions)))

    @reads_tables
    def similar(self, row: Any, count: int = 5, *, regions: Any = None) -> Similar:
        """The recorded decisions nearest to a row, an explanation or a record's id."""
        ((_, found),) = similar.search(self._memory, row, count, regions, single=True)
        return found

    def issue(self, explanation: Explanation | int, wording: Any = None) -> str:
        """The notice's text, now kept in the ledger. ``wording`` is a mapping or a TOML file."""
        from cbr_xai.reports.notice import issue_notice

        return issue_notice(self._memory, record_id(explanation), wording)

    def wording(self, wording: Any) -> Json:
        """Read and check wording once, before a batch of notices."""
        from cbr_xai.reports.wording import read_wording

        return read_wording(wording, self._memory.fields())

    def feedback(
        self,
        explanation: Explanation | int,
        verdict: Literal["accept", "reject"] | None = None,
        *,
        infeasible: Sequence[str] = (),
        note: str | None = None,
        reviewer: str | None = None,
        dispute: Sequence[str] = (),
    ) -> None:
        """Accept or reject an explanation, dispute reasons, or name what cannot be changed."""
        give_feedback(
            self._workspace.view(with_model=False),
            record_id(explanation),
            verdict,
            arguments.names(infeasible),
            note,
            reviewer,
            arguments.names(dispute),
        )

    def prune(self, keep: int | None = None) -> prune.Pruned:
        """Cut the retrievable cases down to a footprint, or to about ``keep``."""
        size = None if keep is None else whole_number(keep, "keep")
        return prune.prune(self._workspace.view(with_model=False), size)

    @reads_tables
    def update(
        self,
        *,
        model: Any = None,
        data: Any = None,
        policy: PolicyLike = None,
        threshold: Mapping[Any, float] | None = None,
        labels: Sequence[Value] | None = None,
        reference: Value = None,
        regions: Any = None,
        calling: Json | None = None,
        **settings: Any,
    ) -> update.Updated:
        """Register a new model, table, policy, cut-off or settings, and re-check the cases."""
        view = self._workspace.view(with_model=model is None)
        given: dict[str, Any] = {
            "policy": None if policy is None else arguments.as_policy(policy),
            "threshold": arguments.cutoffs(threshold),
            "labels": labels,
            "reference": reference,
            "calling": {**(view.problem.spec.calling or {}), **calling} if calling else None,
            "settings": view.problem.settings.changed(settings) if settings else None,
        }
        changes = {name: value for name, value in given.items() if value is not None}
        named = ["model"] * (model is not None) + ["data"] * (data is not None) + list(changes)
        if not named:
            raise InputError("Nothing to update. Give a model, data, a policy or a setting.")
        if model is not None:
            model, changes["source"] = register.named_model(model)
        problem = register.changed_problem(
            view.problem, model, data, changes | {"regions": regions}
        )
        result = update.update(view, problem, named)
        if model is not None:
            self._workspace.use(model, named=changes["source"] is not None)
        return result

    def importance(
        self, *, regions: bool = False, use_regions: bool = False, **options: Any
    ) -> Json:
        """Which features matter to the model as a whole. The result is stored.

        With ``use_regions``, later rows are explained against their own region's reference rows.
        """
        from cbr_xai.importance.overall import global_importance, with_regions

        view = self._workspace.view()
        problem = view.problem
        if problem.images:
            raise InputError("global importance is for tables. Explain the images one by one.")
        problem.outputs_for(problem.rows[:0])
        result = global_importance(problem, regions=regions or use_regions, **options)
        view.store.log("importance", result | {"problem": problem.id})
        if use_regions:
            spec = with_regions(problem, result)
            regional = Problem(0, spec, problem.references, problem.model, problem.plugins)
            update.update(view, regional, ["regions"])
        return result


def _explanation(problem: Problem, record: Record, memory: Memory) -> Explanation:
    references = None if problem.images else _references(problem)
    return Explanation(record, references, problem.scene(record), memory)


def _references(problem: Problem) -> dict[int, Instance]:
    return problem.keep("instances", lambda: {r["id"]: r["instance"] for r in problem.references})
