"""Trains VGG-16 on CIFAR-10 with PyTorch on a GPU, and saves it for `VGG16.load`.

DATA is a folder or a tar archive with {train,test}/CLASS/*.jpg or *.png. The bundled model:

    python benchmarks/train_vgg.py DATA gpulab/algorithms/vgg/quarter_width.safetensors \
        --width 0.25 --epochs 150 --float16
"""

import argparse
import io
import json
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from gpulab.algorithms.vgg.weights import GROUPS
from gpulab.datasets import CIFAR10_CLASSES

MEAN, STD = (0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616)
BATCH = 512


class VGG(nn.Module):
    def __init__(self, width: float) -> None:
        super().__init__()
        features: list[nn.Module] = []
        inputs = 3
        for group in GROUPS:
            for outputs in (round(width * full) for full in group):
                features += [
                    nn.Conv2d(inputs, outputs, 3, padding=1),
                    nn.BatchNorm2d(outputs),
                    nn.ReLU(),
                ]
                inputs = outputs
            features.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*features)
        self.classifier = nn.Sequential(
            nn.Linear(inputs, inputs),
            nn.ReLU(),
            nn.Linear(inputs, inputs),
            nn.ReLU(),
            nn.Linear(inputs, 10),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.classifier(self.features(x).flatten(1))


def read_split(data: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = [], []
    for path, content in sorted(_files(data)):
        if path.suffix.lower() in (".jpg", ".jpeg", ".png") and path.parent.parent.name == split:
            images.append(np.asarray(Image.open(io.BytesIO(content)).convert("RGB")))
            labels.append(CIFAR10_CLASSES.index(path.parent.name))
    if not images:
        raise SystemExit(f"{data} has no images under {split}/CLASS/")
    return np.stack(images), np.array(labels)


def _files(data: Path) -> Iterator[tuple[Path, bytes]]:
    if data.is_dir():
        yield from ((path, path.read_bytes()) for path in data.glob("*/*/*"))
        return
    with tarfile.open(data) as archive:
        for member in archive:
            if file := archive.extractfile(member):
                yield Path(member.name), file.read()


class Standardise(nn.Module):
    """From uint8 NHWC to the float NCHW that the network takes."""

    def __init__(self) -> None:
        super().__init__()
        self.mean, self.std = (torch.tensor(each, device="cuda") for each in (MEAN, STD))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return ((images / 255 - self.mean) / self.std).permute(0, 3, 1, 2).contiguous()


def augment(x: torch.Tensor) -> torch.Tensor:
    """Shifts each image by up to 4 pixels, mirrors half of them, and blanks an 8 x 8 square."""
    count, line = len(x), torch.arange(32, device=x.device)
    top, left = torch.randint(9, (2, count, 1), device=x.device)
    is_mirrored = torch.rand(count, 1, device=x.device) < 0.5
    rows, cols = top + line, left + torch.where(is_mirrored, 31 - line, line)
    padded = nn.functional.pad(x, (4, 4, 4, 4), mode="reflect").permute(0, 2, 3, 1)
    x = padded[
        torch.arange(count, device=x.device)[:, None, None], rows[:, :, None], cols[:, None, :]
    ]
    near = (line + 0.5 - torch.randint(32, (2, count, 1), device=x.device)).abs() < 4
    return (x * ~(near[0, :, :, None] & near[1, :, None, :])[..., None]).permute(0, 3, 1, 2)


def train(model: VGG, x: torch.Tensor, y: torch.Tensor, epochs: int) -> None:
    steps = len(x) // BATCH
    rate = torch.zeros((), device="cuda")
    optimiser = torch.optim.SGD(
        model.parameters(), rate, 0.9, weight_decay=5e-4, nesterov=True, fused=True
    )
    batch_x, batch_y = x[:BATCH].clone(memory_format=torch.channels_last), y[:BATCH].clone()

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = nn.functional.cross_entropy(model(batch_x), batch_y, label_smoothing=0.02)
        loss.backward()
        optimiser.step()

    # A step is hundreds of short kernels. As a CUDA graph it no longer waits for Python.
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        for _ in range(3):
            step()
        torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    for epoch in range(epochs):
        shuffled, order = augment(x), torch.randperm(len(x), device="cuda")
        for index, chosen in enumerate(order[: steps * BATCH].view(steps, BATCH)):
            rate.fill_(np.interp((epoch + index / steps) / epochs, [0, 0.2, 1], [0, 0.2, 0]))
            batch_x.copy_(shuffled[chosen])
            batch_y.copy_(y[chosen])
            graph.replay()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--width", type=float, default=1.0)
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--float16", action="store_true", help="halve the file's size")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    (x, y), (test_x, test_y) = (
        [torch.from_numpy(each).cuda() for each in read_split(options.data, split)]
        for split in ("train", "test")
    )
    model = VGG(options.width).cuda().to(memory_format=torch.channels_last)
    train(model, Standardise()(x), y, options.epochs)
    with torch.no_grad():
        right = model.eval()(Standardise()(test_x)).argmax(1) == test_y
    print(f"Width {options.width}, {options.epochs} epochs: {right.float().mean():.2%} right")

    dtype = torch.float16 if options.float16 else torch.float32
    state = {
        name: t.to(dtype).contiguous()
        for name, t in model.state_dict().items()
        if t.is_floating_point()
    }
    save_file(state, options.output, {"mean": json.dumps(MEAN), "std": json.dumps(STD)})


if __name__ == "__main__":
    main()
