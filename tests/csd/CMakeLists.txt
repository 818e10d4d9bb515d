add_executable(test_simulation simulation.c test_simulation.c)
target_link_libraries(test_simulation PRIVATE prong_sched PkgConfig::CMOCKA)
add_test(NAME simulation COMMAND test_simulation)
