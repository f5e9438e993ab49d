#include "walcat/base/error.hpp"

#include <system_error>

#include <fmt/core.h>

namespace walcat {

Error os_error(ErrorKind kind, int code, std::string_view action, std::string hint) {
  Error error{kind, fmt::format("{}: {}", action, std::generic_category().message(code)),
              std::move(hint)};
  error.os_code_ = code;
  return error;
}

void require_known_format(std::string_view what, int version, int ours) {
  if (version <= ours) return;
  throw Error{ErrorKind::refused,
              fmt::format("{} has format version {}, which is newer than this walcat's {}", what,
                          version, ours),
              "Use the walcat that wrote it, or a later one."};
}

}  // namespace walcat
