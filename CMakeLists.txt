cmake_minimum_required(VERSION 3.18)
project(weir VERSION 0.2.0 DESCRIPTION "Task orchestration in plain Lua" LANGUAGES C)

set(WEIR_SANITIZE OFF CACHE STRING "ON for AddressSanitizer and UndefinedBehaviorSanitizer, or thread")
option(WEIR_WERROR "Treat warnings as errors" OFF)
option(WEIR_TESTS "Build the tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes
                    $<$<BOOL:${WEIR_WERROR}>:-Werror>)
if(WEIR_SANITIZE STREQUAL "thread")
  add_compile_definitions(WEIR_SANITIZED)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(WEIR_SANITIZE)
  add_compile_definitions(WEIR_SANITIZED)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(CMAKE_BUILD_TYPE STREQUAL "Release")
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  if(CMAKE_INTERPROCEDURAL_OPTIMIZATION AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
    # The engine's archive holds bitcode, which Clang links only when told to, also into a program that has none.
    add_link_options(${CMAKE_C_COMPILE_OPTIONS_IPO})
  endif()
  # On x86, GCC zeroes a task's record with `rep stos`, which takes longer to start than the stores would to finish.
  include(CheckCCompilerFlag)
  set(plain_stores -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
  check_c_compiler_flag(${plain_stores} HAS_MEMSET_STRATEGY)
  if(HAS_MEMSET_STRATEGY)
    add_compile_options(${plain_stores})
    add_link_options(${plain_stores})
  endif()
endif()

add_subdirectory(engine)
add_subdirectory(bindings)
include(cmake/Manual.cmake)
include(cmake/Package.cmake)

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
