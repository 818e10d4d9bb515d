if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers)
# Fused multiply-adds would change pixels between processors. The other two change no result, and
# let the compiler vectorise loops with comparisons and square roots.
add_compile_options(-ffp-contract=off -fno-trapping-math -fno-math-errno)

# Clang warns where it is told that a loop may be vectorised and is not.
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)

if(PRONG_WERROR)
  add_compile_options(-Werror)
endif()

if(PRONG_SANITIZE)
  add_compile_definitions(PRONG_SANITIZED)
  add_compile_options(-g -fsanitize=${PRONG_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PRONG_SANITIZE})
endif()
