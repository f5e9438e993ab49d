#include "walcat/pg/client/dialect.hpp"

#include <fmt/core.h>

namespace walcat::pg {

Error not_on_opengauss(std::string_view feature, std::string_view hint) {
  constexpr std::string_view what_works =
      "There walcat can create and drop a slot, and stream the raw output of wal2json, "
      "test_decoding or mppdb_decoding.";
  return {ErrorKind::refused,
          fmt::format("{} cannot be used with a server of the openGauss family", feature),
          std::string{hint.empty() ? what_works : hint}};
}

}  // namespace walcat::pg
