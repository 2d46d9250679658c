"""One small case base, and real servers on copies of it."""

import shutil
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass

import pytest

for module in ("fastapi", "uvicorn", "httpx"):
    pytest.importorskip(module)

import httpx  # noqa: E402
import joblib  # noqa: E402
from sklearn.linear_model import LogisticRegression  # noqa: E402

from cbr_xai import Audit, Engine  # noqa: E402
from cbr_xai.server.access import Access  # noqa: E402
from cbr_xai.server.app import Server, application, listen  # noqa: E402
from cbr_xai.server.service import Service  # noqa: E402
from tests.problems import fit, loans  # noqa: E402
from tests.store.conftest import new_postgres  # noqa: E402, F401

TOKEN = "a-token-for-tests"
QUICK = {"explainers": ["shapley", "occlusion"], "generators": ["search"]}


@dataclass
class Running:
    url: str
    place: str
    service: Service
    access: Access
    http: httpx.Client  # it sends the token

    def explain(self, row, **question):
        return self.http.post("/v1/explanations", json={"row": row, **question})

    def asked(self):
        return list(self.service.audit.list(origin="query"))


@pytest.fixture(scope="session")
def token():
    return TOKEN


@pytest.fixture(scope="session")
def model():
    return fit(LogisticRegression(), loans(200))


@pytest.fixture(scope="session")
def rows(model):
    """Complete rows that the model declines."""
    table = loans(200, seed=1).drop(columns=["decision", "applicant"]).dropna()
    return table[model.predict(table) == "declined"].to_dict("records")


@pytest.fixture(scope="session")
def original(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("served")
    joblib.dump(model, folder / "model.joblib")
    policy = {"adverse": "declined", "immutable": ["sex"]}
    roles = {"target": "decision", "id_column": "applicant", "policy": policy}
    place = folder / "casebase"
    with Engine.create(place, folder / "model.joblib", loans(200), **roles, **QUICK) as engine:
        engine.populate(6)
    return place


@pytest.fixture
def place(original, tmp_path):
    return str(shutil.copytree(original, tmp_path / "casebase"))


@pytest.fixture
def start():
    """Starts a server in a thread, on a free port of this machine."""
    with ExitStack() as stack:

        def started(place, model=None, queue=128, hosts=()):
            engine = stack.enter_context(Engine.open(place, model))
            audit = stack.enter_context(Audit.open(place))
            service = stack.enter_context(closing(Service(engine, audit)))
            access, listener = Access(TOKEN, hosts), listen("127.0.0.1", 0)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            server = Server(application(service, access, queue))
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(server.handle_exit, 15, None)
            headers = {"Authorization": f"Bearer {TOKEN}"}
            options = {"timeout": 60, "trust_env": False, "verify": False}  # there is no TLS here
            http = stack.enter_context(httpx.Client(base_url=url, headers=headers, **options))
            return Running(url, place, service, access, http)

        yield started


@pytest.fixture
def server(start, place, model):
    return start(place, model)
