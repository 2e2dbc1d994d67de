# Gives the build tree the parts of an installation that are not compiled.

# Links, so that an edited source file needs no build; relative, so that the tree can move with its checkout.
function(warpsift_stage source destination)
  cmake_path(GET destination PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  file(RELATIVE_PATH target ${folder} ${PROJECT_SOURCE_DIR}/${source})
  file(CREATE_LINK ${target} ${destination} SYMBOLIC)
endfunction()

warpsift_stage(corpus ${WARPSIFT_SHARE_DIR}/corpus)
warpsift_stage(templates ${WARPSIFT_SHARE_DIR}/templates)
warpsift_stage(reports/schemas ${WARPSIFT_SHARE_DIR}/schemas)
warpsift_stage(python/warpsift ${WARPSIFT_SHARE_DIR}/python/warpsift)
warpsift_stage(include/warpsift ${PROJECT_BINARY_DIR}/include/warpsift)

# The ABI's one dependency comes along, so that a plugin needs nothing but the CUDA Toolkit. It does not lie at
# dlpack/dlpack.h, where it would hide the newer one that a user's build may need.
file(COPY ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h DESTINATION ${PROJECT_BINARY_DIR}/include/warpsift-dlpack)

# A GPU node may have the driver and no toolkit.
configure_file(${CUDA_cudart_LIBRARY} ${WARPSIFT_LIB_DIR}/cuda/libcudart.so.13 COPYONLY)

include(CMakePackageConfigHelpers)
set(package ${PROJECT_BINARY_DIR}/lib/cmake/warpsift)
configure_file(cmake/warpsift-config.cmake ${package}/warpsift-config.cmake COPYONLY)
configure_file(cmake/warpsift-plugin.cmake ${package}/warpsift-plugin.cmake COPYONLY)
write_basic_package_version_file(${package}/warpsift-config-version.cmake COMPATIBILITY AnyNewerVersion)
