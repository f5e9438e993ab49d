# Run by cpack, to put the installed files where Debian has them.
if(CPACK_GENERATOR STREQUAL DEB)
  set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
  file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
  file(COPY_FILE "${share}/doc/walcat/LICENSE" "${share}/doc/walcat/copyright")
  execute_process(COMMAND gzip -9n "${share}/man/man1/walcat.1" COMMAND_ERROR_IS_FATAL ANY)
endif()
