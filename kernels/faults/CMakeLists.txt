find_program(PATCH_PROGRAM patch REQUIRED)
add_custom_target(faults)
set(fault_list ${CMAKE_CURRENT_BINARY_DIR}/faults.tsv)
file(WRITE ${fault_list} "")

# warpsift_add_fault(ID [ON_DEMAND] [DIFFICULTY hard|slow] [FIDELITY faithful|scaled|transposed] [ENTRY function]
# SOURCES file...) builds `--target fault:ID`: a plugin with one entry point. ON_DEMAND leaves it to the target `faults`.
# A short search may miss a hard fault, and a slow one takes long to confirm. Any other is "ordinary". faults.tsv gets a
# line of its id, fidelity, difficulty, unpatched twin and group, which is the stem of the file that declares it.
#
# ENTRY names the function, in warpsift::kernels, that returns it; a source with its own WARPSIFT_PLUGIN needs none.
# SOURCES are the files that it needs, from the project's root. ID.patch, if there is one, is applied to copies of the
# files that it names; a replacement file is simply listed in SOURCES.
function(warpsift_add_fault id)
  cmake_parse_arguments(PARSE_ARGV 1 fault ON_DEMAND "DIFFICULTY;ENTRY;FIDELITY" SOURCES)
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
  if(fault_ENTRY)
    set(entry_source ${copy}/plugin.cpp)
    configure_file(plugin.cpp.in ${entry_source} @ONLY)
    set(control control_${fault_ENTRY})
  else()
    set(entry_source)
    file(MAKE_DIRECTORY ${copy})
    cmake_path(GET fault_SOURCES STEM LAST_ONLY stem)
    string(MAKE_C_IDENTIFIER control_${stem} control)
  endif()
  set(twin lib/warpsift/builtin.so)
  if(patched MATCHES "^(kernels/faults|templates)/")
    set(twin kernels/faults/${control}.so)
  endif()
  if(twin MATCHES "^kernels/" AND NOT TARGET ${control})
    # A kernel that is not a bundled one is built unpatched too, to show that it has no other bug.
    warpsift_add_plugin(${control} COMPILE_ONCE ${entry_source} ${originals})
    set_target_properties(${control} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(faults ${control})
  endif()
  list(REMOVE_ITEM fault_SOURCES ${patched})
  list(TRANSFORM fault_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)

  warpsift_add_plugin(fault_${id} COMPILE_ONCE ${entry_source} ${fault_SOURCES} ${copies})
  target_include_directories(fault_${id} BEFORE PRIVATE ${copy})
  set_target_properties(fault_${id} PROPERTIES OUTPUT_NAME ${id} LIBRARY_OUTPUT_DIRECTORY ${WARPSIFT_LIB_DIR}/faults)
  warpsift_finds_libraries_in(fault_${id} ../cuda)
  set_target_properties(fault_${id} PROPERTIES EXCLUDE_FROM_ALL ${fault_ON_DEMAND})
  add_dependencies(faults fault_${id})
  if(NOT fault_FIDELITY)
    set(fault_FIDELITY faithful)
  endif()
  if(NOT fault_DIFFICULTY)
    set(fault_DIFFICULTY ordinary)
  endif()
  cmake_path(GET CMAKE_CURRENT_LIST_FILE STEM group)
  file(APPEND ${fault_list} "${id}\t${fault_FIDELITY}\t${fault_DIFFICULTY}\t${twin}\t${group}\n")
endfunction()

file(GLOB families CONFIGURE_DEPENDS *.cmake)
foreach(family IN LISTS families)
  include(${family})
endforeach()
