# What cpack makes: a tarball that runs from any directory, and on Debian and its kin a .deb. See scripts/package.

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME weir-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The weir project" CACHE STRING "The Maintainer of the .deb, as Name <address>")
set(CPACK_PACKAGE_DESCRIPTION [[
weir runs workflows written in Lua: many steps at once, under limits on
concurrency, rate and memory. A timeout stops the work, a deadlock is an
error that says who waits for what, and a killed run goes on where it was.

It has modules for processes, files, HTTP, JSON, CSV, SQL, Kafka, jobs
and workflows stored in SQLite, PostgreSQL or Redis, and a dashboard. The
header and the library for writing C modules and for embedding weir are
included.]])
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                                WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION interpreters)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# What is linked is depended on, what is read at run time recommended, and what only some users need suggested.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, libjs-dygraphs, tzdata")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, liblua5.4-dev, libuv1-dev, pkg-config, postgresql, redis-server")

# Lua and libuv ask that their notices go with each copy, and linking them statically makes one.
function(weir_install_notice prefix name debian_package)
  set(notice /usr/share/doc/${debian_package}/copyright)
  if(${prefix}_FILE MATCHES "^/usr/lib/.*\\.a$" AND EXISTS ${notice})
    get_filename_component(notice ${notice} REALPATH)
    install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices RENAME ${name})
  endif()
endfunction()

weir_install_notice(LUA lua liblua5.4-dev)
weir_install_notice(UV libuv libuv1-dev)

include(CPack)
