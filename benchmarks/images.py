"""Agreement on images, by pixel, by region and by chance: python -m benchmarks.images [--resnet]"""

import argparse
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from skimage import data as photographs

from benchmarks.common import estimate, show
from cbr_xai import Engine
from cbr_xai.explanation import Explanation
from cbr_xai.images.sources import Pixels
from cbr_xai.metrics.regions import Scores, compare_maps

SEEDS = range(3)
HELD_OUT = 60
CASES = 20
# Top, bottom, left and right of boxes on the 25 × 25 faces. They are model-labelled.
BOXES = {"eyes": (5, 11, 3, 22), "nose": (11, 16, 9, 16), "mouth": (16, 22, 6, 19)}
LEVELS = {"pixel": "Pixels", "region": "Regions", "random": "Random masks of the same sizes"}
MEASURES = ("cosine", "rank_correlation", "feature_agreement")
RESNET = "microsoft/resnet-50"
ASKED = ("chelsea", "coffee", "rocket", "astronaut")
REFERENCES = ("brick", "grass", "gravel", "camera", "coins", "retina", "hubble_deep_field", "moon")
SIDE = 160


def face_masks() -> dict[str, Pixels]:
    masks = {name: np.zeros((25, 25), dtype=bool) for name in BOXES}
    for name, (top, bottom, left, right) in BOXES.items():
        masks[name][top:bottom, left:right] = True
    return masks


def trained(images: Pixels, classes: Pixels, seed: int) -> Any:
    nn = torch.nn
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        first = [nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        second = [nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        network = nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(16 * 6 * 6, 2))
    optimiser = torch.optim.Adam(network.parameters(), 0.005, weight_decay=0.001)
    batch, wanted = torch.tensor(images[:, None], dtype=torch.float32), torch.tensor(classes)
    for _ in range(120):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(batch), wanted).backward()
        optimiser.step()
    return network


def agreement(engine: Engine, image: Pixels, masks: dict[str, Pixels]) -> dict[str, Scores]:
    maps = engine.pixel_maps(image)
    return compare_maps(maps["grad-cam"], maps["pixel-integrated-gradients"], masks)


def show_agreement(title: str, found: Sequence[dict[str, Scores]]) -> None:
    """Means and 95% intervals, over the images on which all the measures are defined."""
    table = np.array([[[f[level][m] for m in MEASURES] for level in LEVELS] for f in found], float)
    table = table[np.isfinite(table).all(axis=(1, 2))]
    table = np.concatenate([table, table[:, 1:2] - table[:, 2:3]], axis=1)
    rows = [
        [name, *(estimate(values, ".2f") for values in table[:, level].T)]
        for level, name in enumerate([*LEVELS.values(), "Regions less random"])
    ]
    columns = ["Level", "Cosine", "Rank correlation", "Feature agreement (top quarter)"]
    show(f"{title} ({len(table)} of {len(found)} pairs of maps)", columns, rows)


def explained(engine: Engine, images: Any, **settings: Any) -> list[Explanation]:
    return [engine.explain(image, **settings) for image in images]


def faces() -> None:
    images, classes = photographs.lfw_subset(), np.repeat([1, 0], 100)
    found, runs = [], []
    for seed in SEEDS:
        test, train = np.split(np.random.default_rng(seed).permutation(len(images)), [HELD_OUT])
        network = trained(images[train], classes[train], seed)
        with (
            tempfile.TemporaryDirectory() as folder,
            Engine.create(
                folder, model=network, data=images[train], regions=face_masks()
            ) as engine,
        ):
            engine.populate(count=CASES)
            answers = explained(engine, images[test])
            real = images[test[classes[test] == 1]]
            found += [agreement(engine, face, face_masks()) for face in real]
        right = np.mean([a.prediction["outcome"] for a in answers] == classes[test])
        sizes = [len(a.counterfactuals[0]["changes"]) for a in answers if a.counterfactuals]
        cost = np.median([answer.cost["model_rows"] for answer in answers])
        share = f"{len(sizes)} of {len(answers)}"
        runs.append([seed, f"{right:.2f}", share, f"{np.mean(sizes):.2f}", f"{cost:.0f}"])
    show_agreement("Held-out faces, small CNN: Grad-CAM against integrated gradients", found)
    columns = ["Seed", "Accuracy", "With a counterfactual", "Regions taken of 4", "Median images"]
    show("Held-out faces and other patches: explanations", columns, runs)


class Normalised(torch.nn.Module):
    """A network with ImageNet's preparation in front."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Any) -> Any:
        mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        return self.network((batch - mean) / spread).logits


def resnet() -> None:
    from transformers import AutoModelForImageClassification

    network = AutoModelForImageClassification.from_pretrained(RESNET)
    labels = [f"{name.split(',')[0]} ({n})" for n, name in sorted(network.config.id2label.items())]
    asked, others = ([getattr(photographs, n)() for n in names] for names in (ASKED, REFERENCES))
    model = Normalised(network)
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine.create(folder, model=model, data=others, labels=labels, image_size=SIDE) as engine,
    ):
        answers = explained(engine, asked[:2], explainers=["occlusion", "grad-cam"])
        found = [agreement(engine, image, answers[0].masks()) for image in asked]
    show_agreement(f"{RESNET}, 4 × 4 grid: Grad-CAM against integrated gradients", found)
    rows = [
        [
            name,
            f"{answer.prediction['outcome']}, {answer.prediction['score']:.2f}",
            answer.reasons[0]["feature"] if answer.reasons else "none",
            len(answer.counterfactuals[0]["changes"]) if answer.counterfactuals else "none",
            answer.cost["model_rows"],
        ]
        for name, answer in zip(ASKED, answers, strict=False)
    ]
    columns = ["Photograph", "Prediction", "First reason", "Regions taken of 16", "Images"]
    show(f"{RESNET}: explanations by occlusion and Grad-CAM", columns, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resnet", action="store_true", help="download and run a ResNet instead")
    (resnet if parser.parse_args().resnet else faces)()


if __name__ == "__main__":
    main()
