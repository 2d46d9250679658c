import numpy as np
import pytest

from cbr_xai.errors import InputError
from cbr_xai.metrics.regions import compare_maps, pool_map
from cbr_xai.reports.overlays import overlays
from tests.images.planted import REGIONS, faces, save


def test_pooling_takes_mean_magnitudes_whatever_the_sizes():
    values = np.array([[1.0, -1, 1], [-3, 9, 9]])
    masks = [[[1, 1, 1], [0, 0, 0]], [[0, 0, 0], [1, 0, 0]], np.zeros((2, 3))]
    assert pool_map(values, np.array(masks, dtype=bool)) == pytest.approx([0.25, 0.75, 0])


def test_maps_that_differ_only_within_regions_agree_by_region_and_not_by_chance():
    level = sum(weight * mask for weight, mask in zip((2, 4, 8), REGIONS.values(), strict=True)) + 1
    chequer = np.indices(level.shape).sum(axis=0) % 2
    found = compare_maps(level * chequer, level * (1 - chequer), REGIONS)
    assert found["pixel"]["cosine"] == 0
    assert list(found["region"].values()) == pytest.approx([1, 1, 1])
    apart = compare_maps(REGIONS["eyes"], REGIONS["mouth"], REGIONS)
    assert apart["region"]["cosine"] == 0 < apart["random"]["cosine"]


def test_attention_on_the_deciding_region_agrees_and_elsewhere_does_not(create):
    answer = create().explain(faces(1, seed=1)[0])
    right = answer.compare_attention(REGIONS["mouth"].repeat(2, axis=0).repeat(2, axis=1))
    wrong = answer.compare_attention(REGIONS["nose"])
    for level in ("pixel", "region"):
        assert right[level]["cosine"] > 0.9 > 0.1 > wrong[level]["cosine"]
    with pytest.raises(InputError, match="the heatmap"):
        answer.compare_attention([1, 2, 3])


def test_reports_show_pictures_and_names_and_never_keys(create, tmp_path):
    regions = {"<b>$eyes$": REGIONS["eyes"], "mouth": REGIONS["mouth"]}
    engine = create(data=save(faces(20), tmp_path / "faces"), regions=regions)
    answer = engine.explain(faces(1, seed=1)[0])
    engine.close()
    donor = answer.counterfactuals[0]["donors"]["mouth"]
    page, figure = answer.to_html(), answer.plot()
    figure.savefig(tmp_path / "plot.png")
    drawn = [text.get_text() for text in figure.findobj(lambda part: hasattr(part, "get_text"))]
    for words in (str(answer), page, " ".join(drawn)):
        assert f"take mouth from reference image {donor}" in " ".join(words.split())
    assert "image:" not in "".join([str(answer), page, answer.notice(), *drawn])
    assert donor not in answer.notice() and "<b>$eyes" not in page
    _, why, *options = overlays(answer.scene)
    assert page.count("<img") == sum(len(axes.images) for axes in figure.axes) == 2 + len(options)
    _, x, y = why.marks[0]
    assert REGIONS["mouth"][int(24 * y), int(24 * x)]
    spot = int(320 * y), int(320 * x)
    assert why.pixels[spot][0] - int(why.pixels[spot][2]) > 50
