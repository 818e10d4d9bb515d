# What is installed, and the packages that cpack makes of it.

# Libraries from modules or conda stay findable once the program is installed.
set_target_properties(prong PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS prong)
install(DIRECTORY jobs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/prong/jobs
        FILES_MATCHING PATTERN "*.yaml" PATTERN "__pycache__" EXCLUDE)
install(FILES slurm/prong-slurm.sh TYPE BIN)
install(DIRECTORY slurm/ DESTINATION ${CMAKE_INSTALL_DATADIR}/prong/slurm
        FILES_MATCHING PATTERN "*.sbatch")
install(DIRECTORY python/examples/ DESTINATION ${CMAKE_INSTALL_DATADIR}/prong/examples
        FILES_MATCHING PATTERN "*.py" PATTERN "__pycache__" EXCLUDE)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME prong-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "Prong maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Multi-node image preprocessing for deep learning")
set(CPACK_PACKAGE_DESCRIPTION
    "Prong stages shuffled, augmented image batches in HDF5, with torchvision's pixels.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

# The GPU back ends are a package of their own, so that CPU nodes need no vendor's runtime. That
# mostly comes from outside the distribution, so their package does not name it.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME prong)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openmpi-bin | mpich")
set(CPACK_DEBIAN_GPU_PACKAGE_SHLIBDEPS OFF)
set(CPACK_DEBIAN_GPU_PACKAGE_DEPENDS "prong (= ${PROJECT_VERSION})")
include(CPack)
