"""The audit report as a page."""

from cbr_xai.records import Json
from cbr_xai.reports import audit_words
from cbr_xai.reports.html import render


def audit_page(report: Json) -> str:
    """A self-contained page for the result of ``Audit.report``."""
    return render("audit.html", report=report, words=audit_words)
