include(GNUInstallDirs)

install(TARGETS walcat)

# The drop-in name gets a folder of its own, so that it never replaces the system's program.
set(drop_in_dir libexec/walcat)
file(RELATIVE_PATH drop_in_target
     "${CMAKE_INSTALL_PREFIX}/${drop_in_dir}" "${CMAKE_INSTALL_FULL_BINDIR}/walcat")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${drop_in_dir}")
file(CREATE_LINK "${drop_in_target}" "${PROJECT_BINARY_DIR}/${drop_in_dir}/pg_recvlogical" SYMBOLIC)
install(FILES "${PROJECT_BINARY_DIR}/${drop_in_dir}/pg_recvlogical" DESTINATION ${drop_in_dir})

set(manual "${PROJECT_BINARY_DIR}/manual")
file(MAKE_DIRECTORY "${manual}")
add_custom_command(
  OUTPUT manual/walcat.1 manual/walcat.bash manual/_walcat manual/walcat.fish
  COMMAND write_manual "${PROJECT_SOURCE_DIR}/docs/walcat.1.in" "${manual}"
  DEPENDS write_manual docs/walcat.1.in
  VERBATIM)
add_custom_target(man_and_completions ALL DEPENDS manual/walcat.1)

set(share ${CMAKE_INSTALL_DATADIR})
install(FILES "${manual}/walcat.1" DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES "${manual}/walcat.bash" DESTINATION ${share}/bash-completion/completions RENAME walcat)
install(FILES "${manual}/_walcat" DESTINATION ${share}/zsh/site-functions)
install(FILES "${manual}/walcat.fish" DESTINATION ${share}/fish/vendor_completions.d)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC PATTERN "*.in" EXCLUDE PATTERN "*.sh" EXCLUDE)
