"""MNIST, Fashion-MNIST and CIFAR-10, and the two views and the outliers of J section 5.2."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratiolearn.datasets.contamination import draw_outlier_rows
from ratiolearn.datasets.downloads import Source
from ratiolearn.datasets.seeds import Seed

ImageSet = Literal["mnist", "fashion-mnist", "cifar-10"]
Pixels = NDArray[np.uint8]


def _idx_files(folder: str, url: str, *checksums: str) -> list[Source]:
    kinds = "images-idx3", "labels-idx1"
    names = [f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in kinds]
    return [
        Source(f"{folder}/{name}", url + name, md5)
        for name, md5 in zip(names, checksums, strict=True)
    ]


IMAGE_FILES = {
    "mnist": _idx_files(
        "mnist",
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ),
    "fashion-mnist": _idx_files(
        "fashion-mnist",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "9018921c3c673c538a1fc5bad174d6f9",
        "8181f5470baa50b63fa0f6fddb340f0a",
        "15d484375f8d13e6eb1aabb0c3f46965",
    ),
    "cifar-10": [
        Source(
            f"cifar-10-batches-bin/{name}.bin",
            "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
            md5,
        )
        for name, md5 in {
            "data_batch_1": "5dd7e06a14cb22eb9f671a540d1b7c25",
            "data_batch_2": "5ea93a67294ea407fff1d09f752e9692",
            "data_batch_3": "942cd6a4bcdd0dd3c604fbe906cb4421",
            "data_batch_4": "ae636b3ba5c66a11e91e8cb52e771fcb",
            "data_batch_5": "53f37980c15c3d472c316c40844f3f0d",
            "test_batch": "803d5f7f4d78ea53de84dbe85f74fb6d",
        }.items()
    ],
}


class Images(NamedTuple):
    """Images are (n, channels, height, width), and labels run from 0 to 9."""

    train: Pixels
    train_labels: Pixels
    test: Pixels
    test_labels: Pixels


def load_images(name: ImageSet) -> Images:
    """MNIST (LeCun, Cortes and Burges), Fashion-MNIST (Xiao et al.) or CIFAR-10 (Krizhevsky)."""
    if name not in IMAGE_FILES:
        raise ValueError(f"name must be one of {tuple(IMAGE_FILES)}, not {name!r}.")
    parts = [np.frombuffer(source.read(), np.uint8) for source in IMAGE_FILES[name]]
    if name == "cifar-10":
        train, test = (rows.reshape(-1, 3073) for rows in (np.concatenate(parts[:-1]), parts[-1]))
        shape = -1, 3, 32, 32
        return Images(
            train[:, 1:].reshape(shape), train[:, 0], test[:, 1:].reshape(shape), test[:, 0]
        )
    # An IDX header has four bytes for the type and four for each axis.
    known, unseen = (pixels[16:].reshape(-1, 1, 28, 28) for pixels in parts[::2])
    return Images(known, parts[1][8:], unseen, parts[3][8:])


def halves(images: NDArray) -> tuple[NDArray, NDArray]:
    """The top and the bottom half of each image."""
    top, bottom = np.split(images, 2, axis=2)
    return top, bottom


def shuffle_pixels(
    images: NDArray, contamination: float, *, random_state: Seed = None
) -> tuple[NDArray, NDArray[np.bool_]]:
    """A copy in which a share of the images have their pixels in random order, and which ones.

    Each such image has an order of its own, and a pixel keeps its colour.
    """
    rng = np.random.default_rng(random_state)
    is_outlier = draw_outlier_rows(len(images), contamination, rng)
    pixels = images.reshape(*images.shape[:2], -1).copy()
    for row in np.flatnonzero(is_outlier):
        pixels[row] = pixels[row][:, rng.permutation(pixels.shape[2])]
    return pixels.reshape(images.shape), is_outlier
