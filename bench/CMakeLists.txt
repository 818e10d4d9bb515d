set(support ${PROJECT_SOURCE_DIR}/tests/unit/support)

add_executable(bench_convolve EXCLUDE_FROM_ALL convolve.c)
add_executable(bench_kernels EXCLUDE_FROM_ALL kernels.c ${support}/rng.c)
add_executable(bench_stages EXCLUDE_FROM_ALL stages.c ${support}/rng.c ${support}/recipe_words.c)
foreach(program bench_convolve bench_kernels bench_stages)
  target_link_libraries(${program} PRIVATE prong_pack prong_render)
endforeach()

if(TARGET test_inputs)
  add_executable(gpu_bench gpu_bench.c ${PROJECT_SOURCE_DIR}/tests/gpu/text_recipe.c)
  target_link_libraries(gpu_bench PRIVATE prong_program test_inputs)
endif()
