"""VGG-16 on a GPU: gpulab beside PyTorch in strict float32, for labels and for speed.

    python benchmarks/vgg.py DATA WEIGHTS

WEIGHTS come from train_vgg.py, and DATA is what that takes.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from train_vgg import VGG, Standardise, read_split

import gpulab as gl
from gpulab.algorithms import VGG16

BATCH = 1000


def fold_batch_norms(model: VGG) -> None:
    """gpulab does so on loading, so PyTorch gets the same advantage."""
    for index, layer in enumerate(model.features):
        if isinstance(layer, nn.BatchNorm2d):
            model.features[index - 1] = nn.utils.fuse_conv_bn_eval(model.features[index - 1], layer)
            model.features[index] = nn.Identity()


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("weights", type=Path)
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

    images, truth = read_split(options.data, "test")
    state = load_file(options.weights)
    peer = VGG(width=len(state["features.0.weight"]) / 64).cuda().eval()
    peer.load_state_dict(state)
    ours = VGG16.load(options.weights)

    x = Standardise()(torch.from_numpy(images).cuda())
    expected = torch.cat([peer(batch).softmax(1) for batch in x.split(BATCH)]).cpu().numpy()
    result = ours.classify(images)
    print(f"{ours} on {gl.device().name}")
    print(f"Right: {np.mean(result.labels == truth):.2%} of {len(images)}")
    print(f"Labels equal to PyTorch's: {np.sum(result.labels == expected.argmax(1))}")
    print(
        f"Largest difference in a probability: {np.abs(result.probabilities - expected).max():.1e}"
    )
    print(
        f"Bundled model: {np.mean(VGG16.pretrained().classify(images).labels == truth):.2%} right"
    )

    fold_batch_norms(peer)
    batch, on_device = x[:BATCH], gl.asarray(x[:BATCH].cpu().numpy())
    theirs = gl.timeit(lambda: peer(batch).softmax(1).max(1), warmup=5, repeat=30)
    mine = gl.timeit(lambda: ours.classify(on_device), warmup=5, repeat=30)
    print(f"{BATCH} images that are on the device\n  PyTorch  {theirs}\n  gpulab   {mine}")
    print(f"  gpulab's speed / PyTorch's: {theirs.median / mine.median:.2f}")
    print(ours.classify(images[:BATCH]).times)


if __name__ == "__main__":
    with gl.use("gpu"):
        main()
