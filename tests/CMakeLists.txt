if(NOT PRONG_CORE_ONLY)
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
endif()

# prong_unit_test(NAME [SOURCES file...] [LIBRARIES target...])
# Builds unit/test_NAME.c with cmocka and prong_core as the target test_NAME, and gives it to ctest
# as NAME. SOURCES are relative to the top of the tree.
function(prong_unit_test name)
  if(PRONG_CORE_ONLY)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(test_${name} unit/test_${name}.c ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} prong_core PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

prong_unit_test(core_share SOURCES mpi/core_share.c LIBRARIES PkgConfig::HWLOC)
