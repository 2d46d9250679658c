"""Noise images in which the brightness of one region decides the class."""

import numpy as np
from PIL import Image

SIDE = 24


def box(top, bottom, left, right):
    mask = np.zeros((SIDE, SIDE), dtype=bool)
    mask[top:bottom, left:right] = True
    return mask


REGIONS = {"eyes": box(3, 8, 3, 21), "nose": box(9, 15, 9, 15), "mouth": box(18, 24, 6, 12)}
LABELS = ["calm", "cross"]


def faces(count, seed=0):
    """Every region has a brightness of its own, so that all look equally suspicious."""
    rng = np.random.default_rng(seed)
    images = rng.uniform(0.3, 0.7, (count, SIDE, SIDE, 3))
    for mask in REGIONS.values():
        images[:, mask] += rng.uniform(-0.3, 0.3, (count, 1, 1))
    return (255 * images).astype(np.uint8)


def shares(logits):
    second = 1 / (1 + np.exp(-logits))
    return np.column_stack([1 - second, second])


def brightness(images, name):
    return images[:, REGIONS[name]].reshape(len(images), -1).mean(axis=1) / 255 - 0.5


def by_mouth(images):
    return shares(20 * brightness(images, "mouth") + brightness(images, "eyes"))


def save(images, folder):
    """As PNG files, in a subfolder for each class."""
    for number, (image, outcome) in enumerate(zip(images, by_mouth(images).argmax(1), strict=True)):
        (folder / LABELS[outcome]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / LABELS[outcome] / f"{number}.png")
    return folder
