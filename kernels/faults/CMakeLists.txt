find_program(PATCH_PROGRAM patch REQUIRED)
add_custom_target(faults)
set(fault_list ${CMAKE_CURRENT_BINARY_DIR}/faults.tsv)
file(WRITE ${fault_list} "")

# warpsift_add_fault(ID [ON_DEMAND] [FIDELITY faithful|transposed] ENTRY function SOURCES file...) builds
# `--target fault:ID`: a plugin with one entry point. ON_DEMAND leaves it to the target `faults`.
#
# ENTRY names the function, in warpsift::kernels, that returns it. SOURCES are the files that it needs, from the
# project's root. ID.patch, if there is one, is applied to copies of the files that it names; a replacement file is
# simply listed in SOURCES.
function(warpsift_add_fault id)
  cmake_parse_arguments(PARSE_ARGV 1 fault ON_DEMAND "ENTRY;FIDELITY" SOURCES)
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/${id})
  set(patch ${CMAKE_CURRENT_SOURCE_DIR}/${id}.patch)

  set(patched)
  if(EXISTS ${patch})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${patch})
    file(STRINGS ${patch} patched REGEX "^\\+\\+\\+ b/")
    list(TRANSFORM patched REPLACE "^\\+\\+\\+ b/([^\t]*).*" "\\1")
    list(TRANSFORM patched PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE originals)
    list(TRANSFORM patched PREPEND ${copy}/ OUTPUT_VARIABLE copies)
    add_custom_command(OUTPUT ${copies}
      COMMAND cp --parents ${patched} ${copy}
      COMMAND ${PATCH_PROGRAM} --quiet --strip=1 --no-backup-if-mismatch --directory=${copy} --input=${patch}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
      DEPENDS ${patch} ${originals}
      VERBATIM)
  endif()
  configure_file(plugin.cpp.in ${copy}/plugin.cpp @ONLY)
  if(patched MATCHES "^kernels/faults/" AND NOT TARGET control_${fault_ENTRY})
    # A small kernel that exists only to be patched is built unpatched too, to show that it has no other bug.
    warpsift_add_plugin(control_${fault_ENTRY} COMPILE_ONCE ${copy}/plugin.cpp ${originals})
    set_target_properties(control_${fault_ENTRY} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(faults control_${fault_ENTRY})
  endif()
  list(REMOVE_ITEM fault_SOURCES ${patched})
  list(TRANSFORM fault_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)

  warpsift_add_plugin(fault_${id} COMPILE_ONCE ${copy}/plugin.cpp ${fault_SOURCES} ${copies})
  target_include_directories(fault_${id} BEFORE PRIVATE ${copy})
  set_target_properties(fault_${id} PROPERTIES OUTPUT_NAME ${id} LIBRARY_OUTPUT_DIRECTORY ${WARPSIFT_LIB_DIR}/faults)
  set_target_properties(fault_${id} PROPERTIES EXCLUDE_FROM_ALL ${fault_ON_DEMAND})
  add_dependencies(faults fault_${id})
  if(NOT fault_FIDELITY)
    set(fault_FIDELITY faithful)
  endif()
  file(APPEND ${fault_list} "${id}\t${fault_FIDELITY}\n")
endfunction()

file(GLOB families CONFIGURE_DEPENDS *.cmake)
foreach(family IN LISTS families)
  include(${family})
endforeach()
