#include "walcat/report/print.hpp"

#include <cerrno>
#include <cstdio>

#include "walcat/base/error.hpp"

namespace walcat::report {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw os_error(errno == EPIPE ? ErrorKind::reader_gone : ErrorKind::refused, errno,
                   "could not write to standard output");
  }
}

}  // namespace walcat::report
