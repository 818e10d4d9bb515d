# A project of its own, which uses an installed Prong:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.20)
project(prong_examples LANGUAGES C)

find_package(prong 0.1 REQUIRED)

add_executable(write_epoch write_epoch.c)
target_link_libraries(write_epoch PRIVATE prong::prong)

add_executable(write_epoch_static write_epoch.c)
target_link_libraries(write_epoch_static PRIVATE prong::prong_static)
