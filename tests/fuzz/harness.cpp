#include "fuzz/harness.hpp"

#include "walcat/app/pipeline.hpp"
#include "walcat/base/error.hpp"

namespace walcat::test {
namespace {

using namespace change;
using cli::OutputSettings;

/// That of a database from which everything has been dropped.
class EmptyCatalog final : public Catalog {
 public:
  void await_definition(const Table& /*table*/) override {}
  Ancestry ancestry(const Table& /*table*/) override { return {}; }
  std::vector<ColumnFacts> columns(Oid /*table*/, bool /*with_defaults*/) override { return {}; }
  std::optional<TypeFacts> type(Oid /*type*/, std::int32_t /*modifier*/) override { return {}; }
  std::optional<std::uint32_t> origin_id(const std::string& /*name*/) override { return {}; }
  std::chrono::seconds utc_offset(Time /*time*/) override { return std::chrono::seconds{-12345}; }
};

class Collector final : public RecordWriter {
 public:
  void write(const Record& record) override {
    text.append(record.bytes).append(record.more) += '\n';
  }
  void hold(std::string_view /*cause*/) override {}
  void release(const Record& first) override { write(first); }

  std::string text;
};

std::vector<OutputSettings> outputs_of(const std::string& plugin) {
  const FilterSettings filter{.excluded_tables = {Pattern::parse("x*", 2).value_or(Pattern{})}};
  if (plugin == "wal2json") {
    return {{.filter = filter},
            {.options = {{"format-version", "2"}, {"include-schemas", "0"}}, .filter = filter}};
  }
  if (plugin == "test_decoding")
    return {{.filter = filter}, {.format = "json", .transactions = true}};
  const plugin::Options options{
      {"include-timestamp"}, {"include-lsn"}, {"include-pk"}, {"include-origin"}, {"pretty-print"}};
  const OutputSettings format_1{.format = "wal2json", .options = options, .publications = {"p"}};
  OutputSettings format_2 = format_1;
  format_2.options.push_back({"format-version", "2"});
  return {format_1,
          format_2,
          {.format = "json", .publications = {"p"}, .filter = filter, .transactions = true}};
}

}  // namespace

std::string run_pipelines(const std::string& plugin, std::string_view input) {
  constexpr int server_version = 150000;
  std::string all;
  for (const OutputSettings& settings : outputs_of(plugin)) {
    const auto plan = app::plan_decoding(settings, {plugin, false, server_version}, Encoding{});
    EmptyCatalog catalog;
    Collector out;
    app::Pipeline pipeline{plan, settings, server_version, Encoding{}, catalog, out};
    for (std::size_t at = 0, end = 0; at <= input.size(); at = end + message_separator.size()) {
      end = std::min(input.find(message_separator, at), input.size());
      // A copy of its own, so that a sanitizer sees any read beyond it.
      const std::string_view part = input.substr(at, end - at);
      const std::vector<char> message{part.begin(), part.end()};
      try {
        pipeline.handler().take(Lsn{at + 1}, {message.data(), message.size()});
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::undecodable) throw;
      }
    }
    if (!settings.is_raw() && Encoding{}.to_utf8(out.text) != out.text) {
      throw std::logic_error{"the output is not UTF-8"};
    }
    all += out.text;
  }
  return all;
}

}  // namespace walcat::test
