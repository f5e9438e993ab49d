#include "walcat/plugin/wal2json/plugin.hpp"

#include <array>

#include "walcat/plugin/wal2json/boundaries.hpp"
#include "walcat/plugin/wal2json/raw_filter.hpp"

namespace walcat::plugin::wal2json {

namespace {

constexpr auto line_prefixes =
    std::to_array<std::string_view>({R"({"action":")", R"({"change":[)", R"({"xid":)",
                                     R"({"nextlsn":")", R"({"timestamp":")", R"({"origin":)"});

class Wal2json final : public Plugin {
 public:
  Traits traits() const override {
    return {.has_raw_filter = true,
            .ignores_two_phase = true,
            .format = "wal2json",
            .line_prefixes = line_prefixes};
  }

  Boundaries boundaries(const Options& options) const override {
    return boundaries_under(Settings::parse_leniently(options));
  }

  bool is_flag(const Option& option) const override {
    return option.name.starts_with("include-") ||
           option.is_one_of({"numeric-data-types-as-string", "pretty-print", "write-in-chunks"});
  }

  Request request_for_filtering(const Options& given) const override {
    return {.options = options_for_filtering(given),
            .indivisible = Settings::parse_leniently(given).has_one_line_a_transaction()};
  }

  std::unique_ptr<MessageHandler> raw_filter(const Options& given, change::Annotator& annotator,
                                             RecordWriter& out,
                                             const Server& server) const override {
    return make_raw_filter(given, annotator, out, server.encoding);
  }
};

}  // namespace

const Plugin& plugin() {
  static const Wal2json instance;
  return instance;
}

}  // namespace walcat::plugin::wal2json
