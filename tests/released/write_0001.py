"""Writes casebase_0001.sql.gz. Run it from this folder, with commit 03169c8 installed."""

import gzip
import json
import sqlite3
import tempfile
from pathlib import Path

from lender import MODELS, applicants

from cbr_xai import Engine, Policy

with tempfile.TemporaryDirectory() as folder:
    policy = Policy(immutable=["sex"], protected=["age"])
    engine = Engine.create(folder, MODELS[0], applicants(120), id_column="id", policy=policy)
    engine.populate(count=10)
    asked = engine.explain_many(applicants(6, 500))
    checkpoints = [engine.audit.verify()["checkpoint"]]
    engine.feedback(asked[0], "accept", note="fine")
    engine.feedback(asked[1], "reject")
    engine.feedback(asked[2], infeasible=["income"])
    engine.explain_many(applicants(4, 500))
    engine.update(model=MODELS[1])
    engine.explain_many(applicants(4, 600))
    checkpoints.append(engine.audit.verify()["checkpoint"])
    engine.audit.erase(subject="A-503")
    engine.explain_many(applicants(2, 700))
    engine.explain(applicants(1, 800), full=True)
    checkpoints.append(engine.audit.verify()["checkpoint"])
    facts = {"checkpoints": checkpoints, "records": list(engine.audit.records())}
    engine.close()
    dump = "\n".join(sqlite3.connect(Path(folder) / "cases.db").iterdump())
for name, text in (("casebase_0001.sql", dump), ("casebase_0001.json", json.dumps(facts))):
    Path(f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
