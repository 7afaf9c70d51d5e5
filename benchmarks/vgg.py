"""Does gpulab's VGG-16 give PyTorch's labels? On a GPU, with PyTorch in strict float32.

    python benchmarks/vgg.py DATA WEIGHTS

WEIGHTS come from train_vgg.py, and DATA is what that takes.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from train_vgg import VGG, Standardise, read_split

import gpulab as gl
from gpulab.algorithms import VGG16


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("weights", type=Path)
    options = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

    images, truth = read_split(options.data, "test")
    state = load_file(options.weights)
    peer = VGG(width=len(state["features.0.weight"]) / 64).cuda().eval()
    peer.load_state_dict(state)
    x = Standardise()(torch.from_numpy(images).cuda())
    expected = torch.cat([peer(batch).softmax(1) for batch in x.split(1000)]).cpu().numpy()

    print(f"{len(images)} images on {gl.device().name}")
    for precision in ("float32", "float16"):
        result = VGG16.load(options.weights, precision).classify(images)
        bundled = VGG16.pretrained(precision).classify(images)
        print(
            f"{precision}: {np.mean(result.labels == truth):.2%} right. "
            f"{np.sum(result.labels == expected.argmax(1))} labels equal PyTorch's, and "
            f"probabilities differ by up to {np.abs(result.probabilities - expected).max():.1e}. "
            f"The bundled model gets {np.mean(bundled.labels == truth):.2%} right."
        )


if __name__ == "__main__":
    with gl.use("gpu"):
        main()
