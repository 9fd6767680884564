# Installs the man page, the completion, the manual and the examples.

find_program(GZIP gzip REQUIRED)
add_custom_command(OUTPUT weir.1.gz COMMAND ${GZIP} -9 -n <${PROJECT_SOURCE_DIR}/docs/weir.1 >weir.1.gz
                   DEPENDS docs/weir.1)
add_custom_target(man_page ALL DEPENDS weir.1.gz)
install(FILES ${PROJECT_BINARY_DIR}/weir.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

install(FILES scripts/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME weir)

# Laid out as in the source, so that the links between them hold.
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN weir.1 EXCLUDE)
