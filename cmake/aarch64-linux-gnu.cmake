# Cross-compiles with Debian's gcc-aarch64-linux-gnu, and runs the tests under qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)

# With the folder that scripts/arm64-sysroot prints, prong-csd can be built too. It is linked
# statically, so that the drive needs no library of any version.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PRONG_ARM64_SYSROOT)
if(PRONG_ARM64_SYSROOT)
  set(CMAKE_FIND_ROOT_PATH ${PRONG_ARM64_SYSROOT})
  set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
  set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${PRONG_ARM64_SYSROOT}/usr/include/aarch64-linux-gnu)
  set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
  # A static libtiff does not bring the libraries that it calls.
  file(GLOB cxx_folder ${PRONG_ARM64_SYSROOT}/usr/lib/gcc/aarch64-linux-gnu/*)
  set(CMAKE_C_STANDARD_LIBRARIES "-L${PRONG_ARM64_SYSROOT}/usr/lib/aarch64-linux-gnu \
-lwebp -lLerc -ljbig -lzstd -llzma -ljpeg -ldeflate -lz ${cxx_folder}/libstdc++.a -lm")
  set(ENV{PKG_CONFIG_LIBDIR} ${PRONG_ARM64_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)
  set(ENV{PKG_CONFIG_PATH} "")
  set(ENV{PKG_CONFIG_SYSROOT_DIR} ${PRONG_ARM64_SYSROOT})
endif()
