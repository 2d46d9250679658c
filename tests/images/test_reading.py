import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from cbr_xai.errors import InputError, ModelError
from cbr_xai.explanation import Failure
from tests.images.planted import LABELS, REGIONS, box, by_mouth, faces, save, shares

IMAGES = faces(12)
IMAGE = faces(1, seed=1)[0]


@pytest.mark.parametrize(
    "data",
    [
        IMAGES[..., 0],
        IMAGES[..., :1],
        np.concatenate([IMAGES, IMAGES[..., :1]], axis=3),
        IMAGES / 255,
        ((IMAGES - 120.0) / 50).astype(np.float32),
        np.moveaxis(IMAGES, -1, 1),
    ],
)
def test_the_model_gets_arrays_exactly_as_they_were_given(create, data):
    seen = []

    def model(batch):
        seen.append(batch)
        return shares(batch.reshape(len(batch), -1).mean(axis=1) - data.mean())

    engine = create(model=model, data=data[1:])
    seen.clear()
    answer = engine.explain(data[0])
    assert {(batch.dtype, batch.shape[1:]) for batch in seen} == {(data.dtype, data.shape[1:])}
    assert any(np.array_equal(image, data[0]) for batch in seen for image in batch)
    assert np.array_equal(engine.audit.explanation(answer.id).image(), answer.image())


def test_files_of_every_kind_take_the_models_form(create, tmp_path):
    engine, plain = create(), Image.fromarray(IMAGE)

    def read(image, name="a.png", **options):
        image.save(tmp_path / name, **options)
        return engine.explain(tmp_path / name).image().astype(int)

    exif = Image.Exif()
    exif[0x0112] = 6
    turned = plain.transpose(Image.Transpose.ROTATE_90)
    assert np.array_equal(read(turned, exif=exif), IMAGE)
    assert abs(read(turned, "a.JPG", exif=exif, quality=100, subsampling=0) - IMAGE).max() < 8
    assert abs(read(plain.convert("CMYK"), "b.jpeg", quality=100) - IMAGE).max() < 8
    assert np.array_equal(read(plain.convert("RGBA")), IMAGE)
    assert (read(Image.new("RGBA", plain.size, (9, 9, 9, 0))) == 255).all()
    assert (read(Image.fromarray(IMAGE[..., 0])) == IMAGE[..., :1]).all()
    assert (read(Image.fromarray(IMAGE[..., 0] * np.uint16(257))) == IMAGE[..., :1]).all()
    assert (read(Image.new("RGB", (70, 31), (10, 20, 30)).quantize()) == [10, 20, 30]).all()
    assert np.array_equal(engine.explain(IMAGE / 255).image(), IMAGE)
    assert create(data=IMAGES / 255).explain(plain).image() == pytest.approx(IMAGE / 255)


def test_mixed_images_take_the_commonest_size(create):
    large = IMAGE.repeat(2, axis=0).repeat(3, axis=1)
    engine = create(data=[large, IMAGE[..., 0], *IMAGES])
    assert engine.explain(large).image().shape == IMAGE.shape
    small = create(data=[large, large[::-1]], image_size=24)
    assert small.explain(large).image().shape == IMAGE.shape


def test_subfolders_name_the_classes_only_if_the_model_agrees(create, tmp_path):
    folder = save(IMAGES, tmp_path / "faces")

    def labels(model):
        described = create(model=model, data=folder, labels=None).describe()
        return [each["outcome"] for each in described["outcomes"]]

    assert labels(by_mouth) == LABELS
    assert labels(lambda batch: by_mouth(batch)[:, ::-1]) == LABELS[::-1]
    assert labels(lambda batch: shares(np.ones(len(batch)))) == [0, 1]


def test_the_smaller_mask_wins_and_an_empty_one_is_left_out(create):
    regions = {"eyes": REGIONS["eyes"] * 255, "face": box(0, 24, 0, 24), "hat": box(0, 0, 0, 0)}
    with pytest.warns(UserWarning, match="'hat' has no pixel"):
        masks = create(regions=regions).explain(IMAGE).masks()
    assert list(masks) == ["eyes", "face"]
    assert np.array_equal(masks["eyes"], REGIONS["eyes"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"regions": {"eyes": np.ones((9, 7))}}, "'eyes' is 9 high and 7 wide, but image 0 is 24"),
        ({"regions": {"eyes": np.ones((3, 24, 24))}}, "3 masks for 40"),
        ({"regions": {"all": np.ones((24, 24))}}, "do not divide"),
        ({"regions": "superpixel"}, '"grid", "superpixels"'),
        ({"data": IMAGES * np.nan}, "image 0 holds NaN"),
        ({"data": IMAGES[:1]}, "at least 2"),
        ({"data": "no-such-folder"}, "no file or folder"),
        ({"image_size": (0, 3)}, "a height and a width"),
        ({"target": "class"}, "no columns"),
    ],
)
def test_bad_input_is_named(create, given, message):
    with pytest.raises(InputError, match=message):
        create(**given)


def test_a_model_that_does_not_fit_is_told_what_it_got(create):
    with pytest.raises(ModelError, match=r"uint8 images of shape \(2, 24, 24, 3\)"):
        create(model=lambda batch: batch @ np.ones(5))
    with pytest.raises(ModelError, match="apply a softmax"):
        create(model=lambda batch: 5 * by_mouth(batch))


def test_an_unreadable_file_is_named_and_spoils_no_other(create, tmp_path):
    folder = save(IMAGES[:3], tmp_path / "faces")
    (folder / "cut.png").write_bytes(next(folder.rglob("0.png")).read_bytes()[:200])
    (folder / "empty.jpg").touch()
    (folder / "._0.png").write_text("a hidden file")
    with pytest.raises(InputError, match=r"cut\.png cannot be read"):
        create(data=folder)
    answers = create().explain_many(folder)
    assert [a.subject for a in answers if isinstance(a, Failure)] == ["cut.png", "empty.jpg"]
    assert len(answers) == 5


def test_the_command_line_works_on_folders_without_pytorch(tmp_path):
    folder, masks = save(IMAGES, tmp_path / "faces"), tmp_path / "masks"
    for file in folder.rglob("*.png"):
        (own := masks / "mouth" / file.relative_to(folder)).parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(REGIONS["mouth"]).save(own)
    painted = Image.new("RGBA", (24, 24), "white")
    painted.putalpha(Image.fromarray(REGIONS["eyes"]))
    painted.save(masks / "eyes.png")
    commands = [
        ["init", folder, "--model", "tests.images.planted:by_mouth", "--regions", masks],
        ["explain", folder / "calm", "--regions", masks, "--json", "--html", tmp_path / "a.html"],
    ]
    for command in commands:
        program = "import sys; sys.modules['torch'] = None; from cbr_xai.cli import main; main()"
        done = subprocess.run(
            [sys.executable, "-c", program, *command, "--casebase", tmp_path / "cases"],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
    first = json.loads(done.stdout.splitlines()[0])
    assert list(first["attribution"]["values"]) == ["mouth", "eyes", "background"]
    assert first["counterfactuals"][0]["donors"]["mouth"].startswith("cross/")
    assert "data:image/png" in (tmp_path / "a.html").read_text(encoding="utf-8")
