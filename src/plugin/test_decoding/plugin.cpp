#include "walcat/plugin/test_decoding/plugin.hpp"

#include <algorithm>
#include <array>

#include "walcat/plugin/test_decoding/decoder.hpp"
#include "walcat/plugin/test_decoding/raw_filter.hpp"
#include "walcat/plugin/test_decoding/syntax.hpp"

namespace walcat::plugin::test_decoding {
namespace {

Role role_of(std::string_view message) {
  if (message.starts_with("table ")) return Role::change;
  if (message.starts_with("BEGIN")) return Role::begin;
  const bool ends = message.starts_with("COMMIT") || message.starts_with("PREPARE TRANSACTION") ||
                    message.starts_with("ROLLBACK PREPARED") ||
                    message.starts_with("message: transactional: 0");
  return ends ? Role::end : Role::change;
}

CommitTimeField time_of_commit_line(std::string_view message) {
  if (!message.ends_with(')') || message.starts_with("message")) return {};
  const std::string_view field = message.substr(std::min(message.rfind(" (at "), message.size()));
  const change::Time time = read_commit_time(field).value_or(change::Time{});
  return {static_cast<std::uint64_t>(time.time_since_epoch().count()), field.size()};
}

// Not COMMIT, which may be complete and confirmed, and lack only its newline.
constexpr auto line_prefixes = std::to_array<std::string_view>({"BEGIN", "table "});

// The annotator needs the IDs, so the plugin always sends them, and we leave them out if asked to.
bool shows_xids(const Options& given) { return option_flag(given, "include-xids").value_or(true); }

class TestDecoding final : public Plugin {
 public:
  Traits traits() const override {
    return {.has_decoder = true, .has_raw_filter = true, .line_prefixes = line_prefixes};
  }

  Boundaries boundaries(const Options& options) const override {
    if (option_flag(options, "stream-changes").value_or(false))
      return {.streaming_option = "stream-changes"};
    return {.role_of = role_of, .repeatable = true, .commit_time_of = time_of_commit_line};
  }

  bool is_flag(const Option& option) const override {
    return option.is_one_of(
        {"include-xids", "include-timestamp", "skip-empty-xacts", "only-local"});
  }

  OptionUse use_when_decoding(const Option& option) const override {
    if (option.name == "only-local") return OptionUse::passed;
    const bool changes_nothing =
        option.is_one_of(
            {"include-xids", "skip-empty-xacts", "include-timestamp", "force-binary"}) ||
        (option.is_one_of({"stream-changes", "include-rewrites"}) && option.boolean() == false);
    return changes_nothing ? OptionUse::ignored : OptionUse::refused;
  }

  Options options_for_times() const override { return {{"include-timestamp", "1"}}; }

  std::unique_ptr<MessageHandler> decoder(const Options& given, change::Listener& listener,
                                          const Server& server) const override {
    return make_decoder(listener, shows_xids(given), server);
  }

  Request request_for_filtering(const Options& given) const override {
    Request request{.options = given};
    if (!shows_xids(given)) request.options.push_back({"include-xids", "1"});
    return request;
  }

  std::unique_ptr<MessageHandler> raw_filter(const Options& given, change::Annotator& annotator,
                                             RecordWriter& out,
                                             const Server& server) const override {
    return make_raw_filter(annotator, out, shows_xids(given), server);
  }
};

}  // namespace

const Plugin& plugin() {
  static const TestDecoding instance;
  return instance;
}

}  // namespace walcat::plugin::test_decoding
