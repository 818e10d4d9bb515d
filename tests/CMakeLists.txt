set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "")
if(NOT PRONG_CORE_ONLY)
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
endif()

add_subdirectory(unit)
add_subdirectory(gpu)
if(PRONG_CORE_ONLY)
  return()
endif()

add_subdirectory(csd)
if(PRONG_SANITIZE MATCHES "address" AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(fuzz)
endif()

# The end-to-end tests compile these themselves. Here they get the warnings and the linter.
add_library(odd_system OBJECT e2e/odd_system.c e2e/odd_gpu.c)
target_include_directories(odd_system PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(odd_system PRIVATE MPI::MPI_C)

# The end-to-end tests run this in each sanitizer's build.
add_executable(api_stress e2e/api_stress.c)
target_link_libraries(api_stress PRIVATE prong_engine test_inputs)

if(PRONG_BUILDS_LIBRARY)
  add_executable(array_probe e2e/array_probe.c)
  target_link_libraries(array_probe PRIVATE prong_array prong_pack)
endif()
