# cmake -DPTX=FILE -P lower-ptx-version.cmake marks the file as PTX of CUDA 12.0. A driver refuses a version that is
# newer than itself, and the worker's kernels use nothing new.
file(READ ${PTX} ptx)
string(REGEX REPLACE "\n\\.version [0-9.]+" "\n.version 8.0" ptx "${ptx}")
file(WRITE ${PTX} "${ptx}")
