import itertools
import json
import pickle
import sqlite3

import numpy as np
import pytest

from cbr_xai import Engine, Policy
from cbr_xai.attributions.occlusion import occlusion
from cbr_xai.cycle.job import Job, predicted
from cbr_xai.cycle.reuse import reuse
from cbr_xai.cycle.revise import revise
from cbr_xai.errors import ChangedModelError, InputError
from cbr_xai.workers.payload import Payload
from tests.cycle.support import Plugin
from tests.images.planted import LABELS, REGIONS, brightness, by_mouth, faces, save, shares


def by_all(images):
    return shares(8 * sum(brightness(images, name) for name in REGIONS))


def taken(image, donor, names):
    inside = np.any([REGIONS[name] for name in names], axis=0)
    return np.where(inside[..., None], donor, image)


def blobs(folder):
    (file,) = (path for path in folder.iterdir() if path.suffix in (".db", ".sqlite", ".sqlite3"))
    with sqlite3.connect(file) as database:
        return {key for (key,) in database.execute("select blob_key from blobs")}


@pytest.mark.parametrize(
    ("regions", "planted"),
    [(REGIONS, "mouth"), (None, "row 4 column 2"), ("superpixels", "row 4 column 2")],
)
def test_the_planted_region_is_named_for_95_percent_at_a_modest_cost(create, regions, planted):
    engine = create(regions=regions)
    engine.populate(count=8)
    answers = engine.explain_many(faces(40, seed=1))
    values = [answer.attribution["values"] for answer in answers]
    assert np.mean([max(own, key=lambda n: abs(own[n])) == planted for own in values]) >= 0.95
    assert all(answer.neighbours and not answer.warnings for answer in answers)
    assert np.median([answer.cost["model_rows"] for answer in answers]) < 600
    assert engine.explain(faces(1, seed=2)[0], full=True).cost["model_rows"] < 2500


def test_options_take_the_fewest_regions_from_one_real_image(create):
    engine, references, sizes = create(model=by_all), faces(40), set()
    for image in faces(12, seed=3):
        answer = engine.explain(image)
        assert answer.counterfactuals
        own = by_all(image[None]).argmax()
        for place, option in enumerate(answer.counterfactuals):
            (donor,) = references[list(set(option["donors"].values()))]
            changed = taken(image, donor, option["changes"])
            assert np.array_equal(changed, answer.image(place))
            (output,) = by_all(changed[None])
            assert by_all(donor[None]).argmax() == output.argmax() != own
            assert option["prediction"]["score"] == pytest.approx(output.max())
            sizes.add(size := len(option["changes"]))
            for fewer in itertools.combinations(REGIONS, size - 1) if size > 1 else ():
                assert by_all(taken(image, donor, fewer)[None]).argmax() == own
    assert len(sizes) > 1


def test_retrieval_finds_the_image_that_looks_alike(create):
    engine = create()
    engine.populate(count=12)
    for record in list(engine.audit.records())[:4]:
        image = engine.audit.explanation(record["id"]).image()
        image[0, 0] ^= 1
        nearest = engine.explain(image).neighbours[0]
        assert nearest["id"] == record["id"] and 0 < nearest["distance"] < 0.001


def test_an_immutable_region_stays_and_is_named_as_the_obstacle(create):
    images = faces(6, seed=4)
    answers = create(model=by_all, policy=Policy(immutable=["nose"])).explain_many(images)
    changed = {n for a in answers for option in a.counterfactuals for n in option["changes"]}
    assert changed == {"eyes", "mouth"}
    clear = images[by_mouth(images).max(axis=1).argmax()]
    stuck = create(policy=Policy(immutable=["mouth"])).explain(clear).to_dict()
    assert not stuck["counterfactuals"] and "mouth: immutable" in stuck["no_counterfactual_reason"]


def test_methods_for_tables_are_refused(create):
    engine = create()
    with pytest.raises(InputError, match="not one of the generators"):
        engine.explain(faces(1)[0], generators=["dice"])
    with pytest.raises(InputError, match="for tables"):
        engine.importance()


def test_rejected_regions_are_not_offered_again(create):
    engine, images = create(model=by_all), faces(8, seed=5)
    image = images[by_all(images).max(axis=1).argmin()]
    first = engine.explain(image)
    engine.feedback(first, "reject")
    rejected = first.counterfactuals[0]["changes"].keys()
    again = engine.explain(image).counterfactuals
    assert again and not any(rejected <= option["changes"].keys() for option in again)


def test_a_case_base_outlives_its_process_and_its_first_model(create, tmp_path):
    engine = create()
    engine.populate(count=8)
    first = engine.explain(faces(1, seed=6)[0])
    with pytest.raises(ChangedModelError):
        Engine.open(tmp_path / "cases0", model=by_all)
    with Engine.open(tmp_path / "cases0", model=by_mouth) as again:
        assert again.explain(faces(1, seed=6)[0]).id == first.id
        assert again.audit.replay()["reproduced"] == 9
        assert again.audit.cherry_pick(sample=2)["ok"]
        assert again.update(policy=Policy(immutable=["eyes"])).kept >= 8
        assert again.prune().after > 0
        again.update(model=by_all, data=faces(30, seed=7))
    with Engine.open(tmp_path / "cases0", model=by_all) as again:
        answer = again.explain(faces(1, seed=8)[0])
        assert answer.prediction["score"] == pytest.approx(by_all(faces(1, seed=8)).max())
        assert again.audit.verify()["ok"]


def test_erasure_removes_the_pixels_and_the_advice_that_used_them(create, tmp_path):
    engine = create(data=save(faces(20), tmp_path / "faces"))
    asked = engine.explain(faces(1, seed=9)[0], subject="visitor")
    option = asked.counterfactuals[0]
    own, key, name = asked.instance["mouth"], option["changes"]["mouth"], option["donors"]["mouth"]
    assert engine.explain(tmp_path / "faces" / name).subject == name
    assert {own, key} <= blobs(tmp_path / "cases0")
    engine.audit.erase(subject=name)
    assert key not in blobs(tmp_path / "cases0")
    left = engine.audit.explanation(asked.id)
    assert left.record["redacted"] and name not in json.dumps(left.record) + left.to_html()
    engine.audit.erase(subject="visitor")
    assert own not in blobs(tmp_path / "cases0")
    assert engine.explain(faces(1, seed=10)[0]).counterfactuals and engine.audit.verify()["ok"]


def test_workers_are_sent_the_images_they_need(create):
    engine, image = create(), faces(1, seed=11)[0]
    answer = engine.explain(image, full=True).record
    problem = engine._workspace.problem(1)
    problem.use(by_mouth)
    jobs = predicted(problem, [Job(answer["instance"], answer["question"])])
    payload = Payload(lambda problem, jobs: revise(problem, reuse(problem, jobs)), problem)
    (there,) = pickle.loads(pickle.dumps(payload)).solve(pickle.loads(pickle.dumps(jobs)))
    assert there["attribution"] == answer["attribution"]
    assert there["counterfactuals"] == answer["counterfactuals"]


def spotted(count, seed):
    """A red spot that lies anywhere, and whose brightness decides."""
    rng = np.random.default_rng(seed)
    images, masks = rng.uniform(0, 0.2, (count, 20, 20, 3)), np.zeros((count, 20, 20), dtype=bool)
    for image, mask, (y, x) in zip(images, masks, rng.integers(15, size=(count, 2)), strict=True):
        mask[y : y + rng.integers(3, 6), x : x + 4] = True
        image[mask, 0] = rng.uniform(0.3, 1)
    return images, masks


def test_a_region_is_moved_to_where_each_image_has_it(create):
    (images, masks), (new, theirs) = spotted(30, 0), spotted(10, 1)

    def model(batch):
        return shares(20 * (batch[..., 0].max(axis=(1, 2)) - 0.65))

    engine = create(model=model, data=images, regions={"spot": masks})
    answers = engine.explain_many(new, regions={"spot": theirs})
    for answer, image, mask in zip(answers, new, theirs, strict=True):
        assert [reason["feature"] for reason in answer.reasons] == ["spot"]
        assert np.array_equal((answer.image(0) != image).any(axis=2), mask)
    assert np.array_equal(engine.explain(images[3]).masks()["spot"], masks[3])
    assert engine.explain(new[0], regions={"spot": theirs[0]}).id == answers[0].id
    with pytest.raises(InputError, match="has no masks"):
        engine.explain(new[0])
    assert engine.explain(new[1], regions={"spot": 0 * theirs[1]}).prediction["outcome"] in LABELS


def test_an_update_keeps_the_plugins_that_are_not_at_hand(tmp_path):
    plugin, images = Plugin("mine", attribute=occlusion), list(faces(12, 0))
    with Engine.create(tmp_path, by_mouth, images, plugins=[plugin]) as engine:
        before = engine._workspace.view().problem.spec.panel
    with Engine.open(tmp_path, by_mouth) as engine:
        engine.update(options=1)
        assert engine._workspace.view().problem.spec.panel == before
    assert "mine" in before["explainers"]
