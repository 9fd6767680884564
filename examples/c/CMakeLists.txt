# Builds the examples against an installed weir: cmake -S examples/c -B DIRECTORY -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.18)
project(weir_examples C)

find_package(weir REQUIRED)

foreach(module IN ITEMS primes watch)
  add_library(${module} MODULE ${module}.c)
  target_link_libraries(${module} PRIVATE weir::module)
  set_target_properties(${module} PROPERTIES PREFIX "")
endforeach()

add_executable(host host.c)
target_link_libraries(host PRIVATE weir::weir)
