# One layout for `cmake --install`, the CPack archive and the wheel. It can be moved.

# pip puts a wheel's data folder at the root of the environment, so the command lands on its PATH.
set(root .)
if(SKBUILD)
  set(root ${SKBUILD_DATA_DIR})
endif()

install(TARGETS warpsift DESTINATION ${root}/bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/ DESTINATION ${root}/lib USE_SOURCE_PERMISSIONS)
install(DIRECTORY include/warpsift ${PROJECT_BINARY_DIR}/include/warpsift-dlpack DESTINATION ${root}/include)
install(DIRECTORY corpus templates reports/schemas DESTINATION ${root}/share/warpsift)
install(DIRECTORY python/warpsift DESTINATION ${root}/share/warpsift/python PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE NOTICE DESTINATION ${root}/share/warpsift)
install(DIRECTORY licenses DESTINATION ${root}/share/warpsift)

# A GPU node may have the driver and nothing else.
install(IMPORTED_RUNTIME_ARTIFACTS fmt::fmt pugixml::shared LIBRARY DESTINATION ${root}/lib/warpsift)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME warpsift-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
