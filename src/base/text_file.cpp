#include "walcat/base/text_file.hpp"

#include <cerrno>
#include <fstream>

#include <fmt/core.h>

#include "walcat/base/error.hpp"

namespace walcat {

std::string read_small_file(const std::string& path, std::string_view noun) {
  constexpr std::size_t largest = std::size_t{1} << 20U;
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const std::string name = fmt::format("{} \"{}\"", noun, path);
  std::string text(largest + 1, '\0');
  std::ifstream file{path, std::ios::binary};
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad())
    throw os_error(ErrorKind::refused, errno, "could not read " + name);
  text.resize(static_cast<std::size_t>(file.gcount()));
  if (text.size() > largest) throw Error{ErrorKind::refused, name + " is larger than 1 MB"};
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

std::string read_text_file(const std::string& path, std::string_view noun) {
  std::string text = read_small_file(path, noun);
  if (text.find('\0') != std::string::npos)
    throw Error{ErrorKind::refused, fmt::format("{} \"{}\" has NUL bytes", noun, path),
                "If it is in UTF-16, save it as UTF-8."};
  return text;
}

}  // namespace walcat
