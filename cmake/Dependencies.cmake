# Finds Lua 5.4 and libuv. Each gives a target with only its headers, for modules, and one with its library too.
# Static libraries are preferred: they halve the time to start.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_search_module(LUA REQUIRED lua5.4 lua-5.4 lua54 lua>=5.4)
pkg_check_modules(UV REQUIRED libuv>=1.44)
if(LUA_VERSION VERSION_GREATER_EQUAL 5.5)
  message(FATAL_ERROR "weir needs Lua 5.4, and pkg-config found ${LUA_VERSION}")
endif()

function(weir_dependency name prefix)
  find_library(${prefix}_FILE NAMES ${ARGN} NAMES_PER_DIR HINTS ${${prefix}_LIBDIR} REQUIRED)
  add_library(${name}_headers INTERFACE)
  target_include_directories(${name}_headers SYSTEM INTERFACE ${${prefix}_INCLUDE_DIRS})
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE ${name}_headers)
  if(${prefix}_FILE MATCHES "\\.a$")
    # All of it, since modules that are loaded later may call any function.
    target_link_libraries(${name} INTERFACE "-Wl,--whole-archive,${${prefix}_FILE},--no-whole-archive")
  else()
    target_link_libraries(${name} INTERFACE ${${prefix}_FILE})
  endif()
  target_link_libraries(${name} INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m rt)
endfunction()

list(GET LUA_LIBRARIES 0 lua_name)
weir_dependency(lua LUA lib${lua_name}.a ${lua_name})
weir_dependency(uv UV libuv_a.a libuv.a uv)
