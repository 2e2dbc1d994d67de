# warpsift_finds_libraries_in(TARGET FOLDER...) lets a binary find its libraries in folders relative to its own, so that
# an installation can be moved. The build tree uses the same search path: the one that CMake would give it holds absolute
# paths, and empty entries that mean the working folder.
function(warpsift_finds_libraries_in target)
  list(TRANSFORM ARGN PREPEND $ORIGIN/ OUTPUT_VARIABLE folders)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "${folders}"
    INSTALL_RPATH_USE_LINK_PATH ON
    BUILD_WITH_INSTALL_RPATH ON)
endfunction()
