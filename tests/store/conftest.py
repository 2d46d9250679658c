import os
import uuid

import pytest
from sqlalchemy import make_url

from cbr_xai.store.casebase import CaseBase
from tests.sample_records import SPEC, make_reference
from tests.store.support import fill, sql


@pytest.fixture
def new_postgres():
    """Makes empty schemas, each a location of its own."""
    server = os.environ.get("CBR_XAI_TEST_POSTGRES")
    if not server:
        pytest.skip("needs PostgreSQL: set CBR_XAI_TEST_POSTGRES to the URL .ci/postgres prints")
    schemas = []

    def make():
        schemas.append(f"test_{uuid.uuid4().hex}")
        sql(server, f"CREATE SCHEMA {schemas[-1]}")
        url = make_url(server).update_query_dict({"options": f"-csearch_path={schemas[-1]}"})
        return url.render_as_string(hide_password=False)

    yield make
    for schema in schemas:
        sql(server, f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cases"


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, folder):
    return str(folder) if request.param == "sqlite" else request.getfixturevalue("new_postgres")()


@pytest.fixture
def base(location):
    with CaseBase.create(location, SPEC, [make_reference(n) for n in range(3)]) as created:
        yield created


@pytest.fixture
def full(base):
    """With rows in every table, and an erasure."""
    fill(base)
    return base
