# One layout for `cmake --install`, the CPack archive and the wheel. It can be moved.

# pip puts a wheel's data folder at the root of the environment, so the command lands on its PATH.
set(root .)
if(SKBUILD)
  set(root ${SKBUILD_DATA_DIR})
endif()

# The build tree takes this path too. CMake would pad its own with empty entries, which mean the working folder.
set_target_properties(warpsift PROPERTIES
  INSTALL_RPATH $ORIGIN/../lib/warpsift
  INSTALL_RPATH_USE_LINK_PATH ON
  BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS warpsift DESTINATION ${root}/bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/ DESTINATION ${root}/lib USE_SOURCE_PERMISSIONS)
install(DIRECTORY include/warpsift ${PROJECT_BINARY_DIR}/include/dlpack DESTINATION ${root}/include)
install(DIRECTORY corpus templates reports/schemas DESTINATION ${root}/share/warpsift)
install(DIRECTORY python/warpsift DESTINATION ${root}/share/warpsift/python PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE NOTICE DESTINATION ${root}/share/warpsift)

# A GPU node may have the driver and nothing else.
install(IMPORTED_RUNTIME_ARTIFACTS fmt::fmt pugixml::shared LIBRARY DESTINATION ${root}/lib/warpsift)
file(REAL_PATH ${CUDA_cudart_LIBRARY} cudart)
install(FILES ${cudart} DESTINATION ${root}/lib/warpsift/cuda RENAME libcudart.so.${CUDAToolkit_VERSION_MAJOR})

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME warpsift-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
