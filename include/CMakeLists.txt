# libprong, shared and static: the engine and the layers below it, behind prong.h.
set(layers base config pixel recipe decode array pack dataset source packer emulation render gpu
  engine)
list(TRANSFORM layers REPLACE "(.+)" "$<TARGET_OBJECTS:prong_\\1>" OUTPUT_VARIABLE objects)
list(TRANSFORM layers PREPEND prong_)

add_library(prong_shared SHARED ${objects})
target_link_libraries(prong_shared PRIVATE ${layers})
target_link_options(prong_shared PRIVATE LINKER:--gc-sections)
target_include_directories(prong_shared INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prong.h)
file(STRINGS prong.h abi REGEX "^#define PRONG_ABI_VERSION ")
string(REGEX MATCH "[0-9]+" abi "${abi}")
set_target_properties(prong_shared PROPERTIES
  OUTPUT_NAME prong EXPORT_NAME prong VERSION ${PROJECT_VERSION} SOVERSION ${abi}
  INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(prong_shared prong_backends)

# Hidden symbols of an archive still clash with a program's own. Joined into one object, they can be
# made local.
set(archive ${PROJECT_BINARY_DIR}/libprong.a)
add_custom_command(OUTPUT ${archive} DEPENDS ${layers}
  COMMAND ${CMAKE_LINKER} -r -o prong.o ${objects}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden prong.o
  COMMAND ${CMAKE_AR} rcs ${archive} prong.o
  COMMENT "Linking libprong.a" COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(prong_static ALL DEPENDS ${archive})

# A program that links the archive needs the very libraries that it was compiled against.
set(static_link_libraries ${YAML_LINK_LIBRARIES} ${JPEG_LIBRARIES} ${PNG_LIBRARIES}
  ${TIFF_LINK_LIBRARIES} ${WEBPDEMUX_LINK_LIBRARIES} ${WEBP_LINK_LIBRARIES} ${ARCHIVE_LINK_LIBRARIES}
  ${JANSSON_LINK_LIBRARIES} ${ZLIB_LIBRARIES} ${GIF_LIBRARIES} ${DEFLATE_LINK_LIBRARIES}
  ${ZSTD_LINK_LIBRARIES} ${SNAPPY_LIBRARY} -lm -ldl -pthread)
if(ICONV_LIBRARY)
  list(APPEND static_link_libraries ${ICONV_LIBRARY})
endif()
list(REMOVE_DUPLICATES static_link_libraries)
list(JOIN static_link_libraries " " static_link_flags)

set(pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH prefix_from_pkgconfig ${pkgconfig} ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH include_from_pkgconfig ${pkgconfig} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${PROJECT_SOURCE_DIR}/cmake/prong.pc.in prong.pc @ONLY)
configure_file(${PROJECT_SOURCE_DIR}/cmake/prong-config.cmake.in prong-config.cmake @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(prong-config-version.cmake COMPATIBILITY SameMajorVersion)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/prong)
install(TARGETS prong_shared EXPORT prong-targets)
install(EXPORT prong-targets NAMESPACE prong:: DESTINATION ${package})
install(FILES ${archive} TYPE LIB)
install(FILES prong.h TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/prong.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/prong-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/prong-config-version.cmake DESTINATION ${package})
install(FILES ${PROJECT_SOURCE_DIR}/examples/write_epoch.c ${PROJECT_SOURCE_DIR}/examples/CMakeLists.txt
  DESTINATION ${CMAKE_INSTALL_DATADIR}/prong/examples/c)
