#include "walcat/base/display.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "walcat/base/environment.hpp"
#include "walcat/base/text.hpp"

namespace walcat {
namespace {

std::string display_variable(const char* name) {
  return lower_case(trim(environment_variable(name)));
}

std::size_t terminal_columns() {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_col;
}

}  // namespace

Display standard_display() {
  const bool is_terminal = ::isatty(STDOUT_FILENO) != 0;
  const std::string mode = display_variable("PG_COLOR");
  const bool is_declined = mode == "never" || !display_variable("NO_COLOR").empty() ||
                           display_variable("TERM") == "dumb";
  return {.has_colour = mode == "always" || (is_terminal && !is_declined),
          .columns = is_terminal ? terminal_columns : nullptr};
}

}  // namespace walcat
