"""A full-width VGG-16 with random weights, beside PyTorch with cuDNN autotuned."""

import copy
import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn
from train_vgg import VGG

import gpulab as gl
from gpulab.algorithms import VGG16
from peers import Contest, relative_error


def without_batch_norms() -> VGG:
    """gpulab folds them into the convolutions, so PyTorch gets the same advantage."""
    model = VGG(width=1).cuda().eval()
    for index, layer in enumerate(model.features):
        if isinstance(layer, nn.BatchNorm2d):
            model.features[index] = nn.Identity()
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
    return model


def fused_forward(model: VGG, x: torch.Tensor) -> torch.Tensor:
    """With each convolution, its bias and its ReLU as one call of cuDNN."""
    for layer in model.features:
        if isinstance(layer, nn.Conv2d):
            shape = layer.stride, layer.padding, layer.dilation, layer.groups
            x = torch.cudnn_convolution_relu(x, layer.weight, layer.bias, *shape)
        elif isinstance(layer, nn.MaxPool2d):
            x = layer(x)
    return model.classifier(x.flatten(1))


def beside_fused(contest: Contest, peer: VGG, images: torch.Tensor) -> Contest:
    expected = peer(images[:100]).softmax(1)
    found = fused_forward(peer, images[:100]).softmax(1)
    torch.testing.assert_close(found, expected, rtol=0, atol=5 * contest.tolerance)
    return dataclasses.replace(
        contest,
        peer=f"{contest.peer}, fused convolution and ReLU",
        theirs=lambda: [fused_forward(peer, each).softmax(1).max(1) for each in images.split(1000)],
    )


def operations(model: VGG) -> int:
    """For one image."""
    total, side = 0, 32
    for layer in model.modules():
        side //= 2 if isinstance(layer, nn.MaxPool2d) else 1
        if isinstance(layer, nn.Conv2d | nn.Linear):
            total += 2 * layer.weight.numel() * side**2
    return total


def from_the_host(model: VGG16, peer: VGG, count: int) -> Contest:
    """The one contest that includes the uploads. Neither side pins its memory."""
    images = torch.randint(256, (count, 32, 32, 3), dtype=torch.uint8)

    def theirs() -> object:
        batches = (each.cuda().permute(0, 3, 1, 2).half() / 255 for each in images.split(1000))
        return torch.cat([peer(batch).softmax(1) for batch in batches]).cpu().max(1)

    last = images[-100:].cuda().permute(0, 3, 1, 2).double() / 255
    reference = copy.deepcopy(peer).double()(last).softmax(1)
    return Contest(
        f"VGG-16, {count:,} images of bytes from the host, float16",
        "PyTorch, float16, channels-last",
        lambda: model.classify(images.numpy()),
        theirs,
        relative_error(model.classify(images.numpy()).probabilities[-100:], reference),
        operations(peer) * count,
        tolerance=1e-2,
        on_tensor_cores=True,
    )


def contests(scale: int) -> Iterator[Contest]:
    peer, images = without_batch_norms(), torch.randn(1000 * scale, 3, 32, 32, device="cuda")
    with tempfile.TemporaryDirectory() as folder:
        save_file(peer.state_dict(), file := Path(folder, "vgg.safetensors"))
        single, half = VGG16.load(file), VGG16.load(file, precision="float16")
    reference = copy.deepcopy(peer).double()(images[-100:].double()).softmax(1)
    x, flops = gl.asarray(images), operations(peer) * len(images)

    in_float32 = Contest(
        f"VGG-16, {len(x):,} images, float32",
        "PyTorch with cuDNN",
        lambda: single.classify(x),
        lambda: [peer(batch).softmax(1).max(1) for batch in images.split(1000)],
        relative_error(single.classify(x).probabilities[-100:], reference),
        flops,
        tolerance=1e-4,
    )
    half_peer = copy.deepcopy(peer).to(torch.float16, memory_format=torch.channels_last)
    half_images = images.to(torch.float16, memory_format=torch.channels_last)
    in_float16 = Contest(
        f"VGG-16, {len(x):,} images, float16",
        "PyTorch, float16, channels-last",
        lambda: half.classify(x),
        lambda: [half_peer(batch).softmax(1).max(1) for batch in half_images.split(1000)],
        relative_error(half.classify(x).probabilities[-100:], reference),
        flops,
        tolerance=1e-2,
        on_tensor_cores=True,
    )
    yield from (in_float32, in_float16)
    yield from_the_host(half, half_peer, 10_000 * scale)

    def eager() -> object:
        return peer(images[-1:]).softmax(1).max(1)

    with gl.Graph() as ours:
        result = single.classify(x[-1:])
    ours(), eager()
    with torch.cuda.graph(theirs := torch.cuda.CUDAGraph()):
        eager()
    error = relative_error(result.probabilities, reference[-1:])
    weight_bytes = sum(each.nbytes for each in peer.parameters())
    for name, run in (("PyTorch, eager", eager), ("PyTorch, as a graph", theirs.replay)):
        work = "VGG-16, 1 image, as a graph"
        yield Contest(work, name, ours, run, error, flops / len(x), weight_bytes, tolerance=1e-4)
    yield beside_fused(in_float16, half_peer, half_images)
    yield beside_fused(in_float32, peer, images)
