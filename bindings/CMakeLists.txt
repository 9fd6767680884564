# All that a module gets to see of weir.
add_library(module_api INTERFACE)
target_include_directories(module_api INTERFACE include)
target_link_libraries(module_api INTERFACE lua_headers uv_headers)

# scripts/weir/fs/lines.lua becomes the bytecode of module weir.fs.lines.
add_executable(embed tools/embed.c)
target_include_directories(embed PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(embed PRIVATE module_api lua)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/scripts/weir/*.lua)
foreach(script IN LISTS scripts)
  file(RELATIVE_PATH module ${PROJECT_SOURCE_DIR}/scripts ${script})
  string(REGEX REPLACE "\\.lua$" "" module ${module})
  string(REPLACE "/" "." module ${module})
  list(APPEND modules_and_scripts ${module} ${script})
endforeach()
add_custom_command(OUTPUT chunks.c COMMAND embed chunks.c ${modules_and_scripts} DEPENDS embed ${scripts}
                   COMMENT "Compiling scripts/weir" VERBATIM)

set(drivers_directory ${CMAKE_INSTALL_LIBDIR}/weir)
file(RELATIVE_PATH drivers_from_executable ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/weir)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(bindings OBJECT ${sources} chunks.c)
target_compile_definitions(bindings PRIVATE WEIR_VERSION="${PROJECT_VERSION}"
                                            WEIR_INSTALLED_DRIVERS="${drivers_from_executable}")
target_link_libraries(bindings PUBLIC engine module_api lua)

add_executable(weir main.c)
target_link_libraries(weir PRIVATE bindings)
set_target_properties(weir PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS weir)
install(FILES include/weir.h TYPE INCLUDE)

foreach(driver IN ITEMS fs process)
  file(GLOB sources CONFIGURE_DEPENDS modules/${driver}/*.c modules/common/*.c)
  add_library(${driver}_driver MODULE ${sources})
  target_link_libraries(${driver}_driver PRIVATE module_api)
  set_target_properties(${driver}_driver PROPERTIES PREFIX "" OUTPUT_NAME ${driver}
                                                    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/drivers)
  add_dependencies(weir ${driver}_driver)
  install(TARGETS ${driver}_driver DESTINATION ${drivers_directory})
endforeach()
