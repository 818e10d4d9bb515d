# Programs and shared libraries lie at the top of the build, whichever folder makes them.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# prong_library(NAME SOURCES file... [LINK target...])
# A folder's static library. Its objects are fit for a shared library, and export nothing.
function(prong_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden
    INTERPROCEDURAL_OPTIMIZATION OFF)
  # libprong.a is joined by `ld -r` and objcopy, which need machine code.
  target_compile_options(${name} PRIVATE -fno-lto)
endfunction()
