# libweir.a, and what other builds need in order to find it and weir.h. Included by bindings/.

# The same sources again, without link-time optimisation, which would tie the archive to one compiler.
get_target_property(engine_sources engine SOURCES)
get_target_property(bindings_sources bindings SOURCES)
get_target_property(bindings_definitions bindings COMPILE_DEFINITIONS)
add_library(library_objects OBJECT ${engine_sources} ${bindings_sources})
add_dependencies(library_objects bindings)
target_compile_definitions(library_objects PRIVATE ${bindings_definitions})
target_include_directories(library_objects PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(library_objects PRIVATE module_api)
set_target_properties(library_objects PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF POSITION_INDEPENDENT_CODE ON
                                                 EXPORT_COMPILE_COMMANDS OFF)

# One object in which only weir.h's names are global, so that no other can clash with the program's.
add_custom_command(OUTPUT weir.o
                   COMMAND ${CMAKE_LINKER} -r -o weir.o $<TARGET_OBJECTS:library_objects>
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden weir.o
                   DEPENDS library_objects $<TARGET_OBJECTS:library_objects> COMMAND_EXPAND_LISTS VERBATIM)
add_library(library STATIC weir.o)
set_target_properties(library PROPERTIES OUTPUT_NAME weir LINKER_LANGUAGE C)

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/weir.pc.in weir.pc @ONLY)
configure_file(${CMAKE_CURRENT_LIST_DIR}/weir-config.cmake.in weir-config.cmake @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(weir-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS library)
install(FILES include/weir.h TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weir.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weir-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/weir-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
install(FILES ${PROJECT_SOURCE_DIR}/scripts/types/weir.lua ${PROJECT_SOURCE_DIR}/scripts/types/etcd.lua
              ${PROJECT_SOURCE_DIR}/scripts/types/kafka.lua ${PROJECT_SOURCE_DIR}/scripts/types/support.lua
              ${PROJECT_SOURCE_DIR}/scripts/types/sql.lua
        DESTINATION ${CMAKE_INSTALL_DATADIR}/weir/types)
