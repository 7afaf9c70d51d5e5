# gpulab on a machine with an NVIDIA GPU. Only the driver must be there already: conda-forge has
# PyCUDA built, so no compiler or CUDA toolkit is needed.
#
#   conda env create -f environment.yml && conda activate gpulab && gpulab doctor
name: gpulab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - pycuda>=2025.1
  - cuda-version>=12.9,<14  # conda picks one that the driver supports
  - cuda-bindings
  - cuda-pathfinder
  - cuda-nvrtc
  - cuda-cudart-dev  # with the next, the headers that kernels include. mma.h also needs cuda-crt.
  - cuda-cccl
  - cuda-nvvm-tools  # libdevice, the maths library of whole programs
  - libcublas
  - jupyterlab>=4.4,<5
  - matplotlib-base  # plain matplotlib would pull in Qt
  - numpy>=2,<3
  - scipy
  - pip:
      - scikit-cuda>=0.5.3,<0.6
      - --editable .
