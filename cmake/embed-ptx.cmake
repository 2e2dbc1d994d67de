# cmake -DPTX=FILE -DSOURCE=FILE -P embed-ptx.cmake writes C++ that defines warpsift::kernels_ptx.
file(READ ${PTX} ptx)
# The kernels use nothing new, and a driver refuses a PTX version that is newer than itself.
string(REGEX REPLACE "\n\\.version [0-9.]+" "\n.version 9.0" ptx "${ptx}")
file(WRITE ${SOURCE}
  "namespace warpsift {\nextern const char* const kernels_ptx;\nconst char* const kernels_ptx = R\"(${ptx})\";\n}\n")
