#include "walcat/format/debezium/geometry.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>

#include "walcat/base/big_endian.hpp"
#include "walcat/base/text.hpp"
#include "walcat/format/debezium/numbers.hpp"
#include "walcat/format/debezium/text.hpp"
#include "walcat/format/json_text.hpp"

namespace walcat::format::debezium {

bool append_point(std::string& out, std::string_view text, std::string_view quotes) {
  if (text.size() < 2) return false;
  const auto coordinates = split(text.substr(1, text.size() - 2), ',');
  std::string x;
  std::string y;
  if (coordinates.size() != 2 || !append_float<double>(x, coordinates[0], quotes) ||
      !append_float<double>(y, coordinates[1], quotes))
    return false;
  std::string wkb{1, 1, 0, 0, 0};  // Little-endian, and of type 1.
  for (const std::string_view coordinate : coordinates) {
    const auto bits =
        std::bit_cast<std::uint64_t>(std::strtod(std::string{coordinate}.c_str(), nullptr));
    for (unsigned shift = 0; shift < 64; shift += 8) wkb += static_cast<char>(bits >> shift);
  }
  out.append(R"({"x":)").append(x).append(R"(,"y":)").append(y);
  append_base64_string(out += R"(,"wkb":)", wkb);
  out += R"(,"srid":null})";
  return true;
}

// The bytes begin with their order, the type and, if the type says so, the SRID.
bool append_postgis(std::string& out, std::string_view text) {
  constexpr std::uint32_t has_srid = 0x2000'0000;
  const auto wkb = from_hex(text);
  if (!wkb || wkb->size() < 9) return false;
  const auto word_at = [&](std::size_t at) {
    std::string word = wkb->substr(at, 4);
    if (wkb->front() == 1) std::ranges::reverse(word);
    return big_endian<std::uint32_t>(word);
  };
  append_base64_string(out += R"({"wkb":)", *wkb);
  out += R"(,"srid":)";
  if ((word_at(1) & has_srid) != 0) {
    append_number(out, word_at(5));
  } else {
    out += "null";
  }
  out += '}';
  return true;
}

std::string with_java_numbers(std::string_view text) {
  std::string printed;
  while (!text.empty()) {
    const std::size_t size = std::max<std::size_t>(text.find_first_of("()[]{}<>,"), 1);
    const std::string_view part = text.substr(0, size);
    if (!append_float<double>(printed, part, "")) printed += part;
    text.remove_prefix(part.size());
  }
  return printed;
}

}  // namespace walcat::format::debezium
