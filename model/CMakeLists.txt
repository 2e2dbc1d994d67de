file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(warpsift_model STATIC ${sources})
target_link_libraries(warpsift_model PUBLIC warpsift::abi Boost::headers fmt::fmt nlohmann_json::nlohmann_json
  ${XXHASH_LIBRARY})
set_source_files_properties(tensor.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Only `warpsift import` reads tensor files, so the workers link no zip library.
add_library(warpsift_zip INTERFACE)
find_package(LibArchive REQUIRED)
find_library(ARCHIVE_STATIC_LIBRARY libarchive.a)
find_library(NETTLE_STATIC_LIBRARY libnettle.a)
if(ARCHIVE_STATIC_LIBRARY AND NETTLE_STATIC_LIBRARY)
  # Debian's libarchive is linked statically, with the libraries that its zip reader refers to.
  target_include_directories(warpsift_zip SYSTEM INTERFACE ${LibArchive_INCLUDE_DIRS})
  target_link_libraries(warpsift_zip INTERFACE ${ARCHIVE_STATIC_LIBRARY} ${NETTLE_STATIC_LIBRARY}
    -l:libz.a -l:libbz2.a -l:liblzma.a -l:libzstd.a)
else()
  target_link_libraries(warpsift_zip INTERFACE LibArchive::LibArchive)
endif()
file(GLOB sources CONFIGURE_DEPENDS tensor_files/*.cpp)
add_library(warpsift_tensor_files STATIC ${sources})
target_link_libraries(warpsift_tensor_files PUBLIC warpsift_model PRIVATE warpsift_zip)
