# All that building and testing warpsift needs, for a machine with no root or no CUDA Toolkit. See docs/reference/install.md.
name: warpsift
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=13.1
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-cupti-dev
  - cuda-driver-dev
  - libcurand-dev
  - gxx_linux-64=14
  - cmake
  - ninja
  - patch
  - catch2
  - cli11
  - compiler-rt
  - dlpack
  - fmt
  - libarchive
  - bzip2
  - xz
  - zlib
  - zstd
  - libboost-devel>=1.81
  - nlohmann_json
  - pugixml
  - rapidcheck
  - tomlplusplus
  - xxhash
  - python>=3.10
  - numpy
