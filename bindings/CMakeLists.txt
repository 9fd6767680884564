# All that a module gets to see of weir.
add_library(module_api INTERFACE)
target_include_directories(module_api INTERFACE include)
target_link_libraries(module_api INTERFACE lua_headers uv_headers)

# scripts/weir/fs/glob.lua becomes the bytecode of module weir.fs.glob, and dashboard/page/dom.js module
# weir.dashboard.page.dom.js.
add_executable(bundle tools/bundle.c)
target_include_directories(bundle PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(bundle PRIVATE module_api lua)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/scripts/weir/*.lua
     ${PROJECT_SOURCE_DIR}/scripts/weir/*.html ${PROJECT_SOURCE_DIR}/scripts/weir/*.css
     ${PROJECT_SOURCE_DIR}/scripts/weir/dashboard/page/*.js)
foreach(script IN LISTS scripts)
  file(RELATIVE_PATH module ${PROJECT_SOURCE_DIR}/scripts ${script})
  string(REPLACE "/" "." module ${module})
  # Redis runs these, so it needs their text, which is the module with the file's ending.
  if(module MATCHES "^weir\\.jobs\\.(rules|redis\\.server|redis\\.names)\\.")
    list(APPEND modules_and_scripts ${module} ${script})
  endif()
  if(NOT module MATCHES "^weir\\.jobs\\.redis\\.server\\.")
    string(REGEX REPLACE "\\.lua$" "" module ${module})
    list(APPEND modules_and_scripts ${module} ${script})
  endif()
endforeach()
add_custom_command(OUTPUT chunks.c COMMAND bundle chunks.c ${modules_and_scripts} DEPENDS bundle ${scripts}
                   COMMENT "Compiling scripts/weir" VERBATIM)

set(drivers_directory ${CMAKE_INSTALL_LIBDIR}/weir)
file(RELATIVE_PATH drivers_from_executable ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/weir)

file(STRINGS floors.txt floors REGEX "^[a-z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS floors.txt)
list(TRANSFORM floors APPEND /*.c)
file(GLOB sources CONFIGURE_DEPENDS ${floors})
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(bindings OBJECT ${sources} chunks.c)
target_compile_definitions(bindings PRIVATE WEIR_VERSION="${PROJECT_VERSION}"
                                            WEIR_INSTALLED_DRIVERS="${drivers_from_executable}")
target_link_libraries(bindings PUBLIC engine module_api lua)

add_executable(weir program/main.c)
target_link_libraries(weir PRIVATE bindings)
set_target_properties(weir PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS weir)

function(weir_driver driver)
  file(GLOB sources CONFIGURE_DEPENDS modules/${driver}/*.c modules/common/*.c)
  add_library(${driver}_driver MODULE ${sources})
  target_link_libraries(${driver}_driver PRIVATE module_api ${ARGN})
  set_target_properties(${driver}_driver PROPERTIES PREFIX "" OUTPUT_NAME weir_${driver}
                                                    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/drivers)
  add_dependencies(weir ${driver}_driver)
  install(TARGETS ${driver}_driver DESTINATION ${drivers_directory})
endfunction()

pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
weir_driver(codec PkgConfig::zlib)
weir_driver(fs PkgConfig::zlib)
weir_driver(json)
weir_driver(process)
weir_driver(threads Threads::Threads)

# `libraries` is a list for pkg-config. Further arguments are sources that it shares with other drivers.
function(weir_optional_driver driver libraries packages)
  pkg_check_modules(${driver}_library IMPORTED_TARGET ${libraries})
  if(${driver}_library_FOUND)
    weir_driver(${driver} PkgConfig::${driver}_library Threads::Threads)
    target_sources(${driver}_driver PRIVATE ${ARGN})
  else()
    message(WARNING "weir's ${driver} module is left out: it needs ${libraries} (on Debian, ${packages})")
  endif()
endfunction()

weir_optional_driver(http "libcurl>=7.80;zlib" "libcurl4-openssl-dev and zlib1g-dev")
weir_optional_driver(httpd libmicrohttpd>=0.9.75 libmicrohttpd-dev)
weir_optional_driver(inflate zlib zlib1g-dev)
weir_optional_driver(kafka rdkafka>=2.0 librdkafka-dev)
weir_optional_driver(postgres "libpq>=14;libssl" "libpq-dev and libssl-dev")
weir_optional_driver(sodium libsodium libsodium-dev)
weir_optional_driver(stamp libsodium libsodium-dev)
weir_optional_driver(sqlite "sqlite3>=3.35;libsodium" "libsqlite3-dev and libsodium-dev" modules/codec/read.c
                     modules/codec/write.c)

# libcsv has no file for pkg-config.
find_library(CSV_LIBRARY csv)
find_path(CSV_INCLUDE_DIR csv.h)
if(CSV_LIBRARY AND CSV_INCLUDE_DIR)
  weir_driver(csv ${CSV_LIBRARY})
  target_include_directories(csv_driver SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
else()
  message(WARNING "weir's csv module is left out: it needs libcsv (on Debian, libcsv-dev)")
endif()

weir_optional_driver(redis "hiredis>=0.14;msgpack>=3;openssl>=1.1.1" "libhiredis-dev, libmsgpack-dev and libssl-dev")

include(${PROJECT_SOURCE_DIR}/cmake/Library.cmake)
