# find_package(warpsift) gives warpsift_add_plugin(), the headers as warpsift::abi and the command as warpsift::warpsift.
include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit)
get_filename_component(warpsift_prefix ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)

if(NOT TARGET warpsift::abi)
  add_library(warpsift::abi INTERFACE IMPORTED)
  target_include_directories(warpsift::abi INTERFACE ${warpsift_prefix}/include)
  add_executable(warpsift::warpsift IMPORTED)
  set_target_properties(warpsift::warpsift PROPERTIES IMPORTED_LOCATION ${warpsift_prefix}/bin/warpsift)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/warpsift-plugin.cmake)
