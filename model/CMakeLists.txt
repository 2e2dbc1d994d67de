file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(warpsift_model STATIC ${sources})
target_link_libraries(warpsift_model PUBLIC warpsift::abi Boost::headers fmt::fmt nlohmann_json::nlohmann_json
  ${XXHASH_LIBRARY})
set_source_files_properties(tensor.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Only `warpsift import` reads tensor files, so the workers link no zip library.
find_package(LibArchive REQUIRED)
find_package(Iconv REQUIRED)
add_library(warpsift_zip INTERFACE)
target_include_directories(warpsift_zip SYSTEM INTERFACE ${LibArchive_INCLUDE_DIRS})
# The shared libarchive would bring a dozen libraries into a package, and its zip reader needs only these.
foreach(name archive z bz2 lzma zstd)
  find_library(ZIP_${name}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
  target_link_libraries(warpsift_zip INTERFACE ${ZIP_${name}_LIBRARY})
endforeach()
target_link_libraries(warpsift_zip INTERFACE Iconv::Iconv)
# It decrypts only when it is given a passphrase, so its two tables of ciphers and their library are left out.
target_link_options(warpsift_zip INTERFACE LINKER:--defsym=__archive_cryptor=0,--defsym=__archive_hmac=0)
file(GLOB sources CONFIGURE_DEPENDS tensor_files/*.cpp)
add_library(warpsift_tensor_files STATIC ${sources})
target_link_libraries(warpsift_tensor_files PUBLIC warpsift_model PRIVATE warpsift_zip)
