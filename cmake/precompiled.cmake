# Parsing the standard library is a third of the build, so the larger targets get it precompiled.
function(warpsift_precompile)
  set(headers algorithm any array cmath deque filesystem functional map memory numeric optional set span string vector)
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} PRIVATE ${headers} <fmt/format.h>)
  endforeach()
endfunction()
