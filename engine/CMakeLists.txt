# It is given no Lua header.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(engine STATIC ${sources})
target_include_directories(engine INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(engine PUBLIC uv)
