"""The reasons alone, without the search for advice."""

import numpy as np

from cbr_xai.cases.case import case_from
from cbr_xai.models.tasks import metered, run
from cbr_xai.problem.query import Query
from cbr_xai.reasons.find import find_reasons
from cbr_xai.reasons.record import agreement_of, attribution_of, reasons_of
from cbr_xai.store.entries import StoredCase


def explained(problem, row, past=(), **settings):
    """A row's ``Reasons``: the whole panel's, unless ``past`` ones are given as its cases."""
    query = Query(problem, problem.schema.parse(row), settings=problem.settings.changed(settings))
    stored = (StoredCase(0, own.query.instance, told(own)["attribution"], []) for own in past)
    task = find_reasons(query, [case_from(problem, case) for case in stored], not past)
    return run(metered(task, query.cost), problem.wrapper).reasons


def told(reasons):
    """The parts of a record that hold the reasons."""
    return {
        "attribution": attribution_of(reasons, np.empty((0, len(reasons.values)), dtype=bool)),
        "reasons": reasons_of(reasons),
        "agreement": agreement_of(reasons, reasons_of(reasons), None),
    }
