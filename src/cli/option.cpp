#include "walcat/cli/option.hpp"

#include <algorithm>

#include "walcat/base/text.hpp"
#include "walcat/base/units.hpp"

namespace walcat::cli {

void Option::set_syntax(std::string_view syntax) {
  const std::size_t end = std::min(syntax.find_first_of("[="), syntax.size());
  for (const std::string_view spelling : split(syntax.substr(0, end), ',')) {
    if (spelling.starts_with("--")) {
      names.emplace_back(spelling.substr(2));
    } else {
      letter = spelling.substr(1);
    }
  }
  value_is_optional = syntax.substr(end).starts_with('[');
  if (value_is_optional) syntax.remove_suffix(1);
  if (end < syntax.size()) placeholder = syntax.substr(syntax.find('=') + 1);
}

std::string GivenOption::word() const { return lower_case(trim(value.value_or(""))); }

bool GivenOption::is_off() const {
  const std::string text = value.value_or("");
  const std::string& kind = option->placeholder;
  return (kind == "LSN" && Lsn::parse(text) == Lsn{}) ||
         (kind == "SIZE" && parse_size(text) == 0U) ||
         ((kind == "TIME" || kind == "N") && parse_duration(text) == Duration::zero());
}

}  // namespace walcat::cli
