#include "fuzz/harness.hpp"

#include <nlohmann/json.hpp>

#include "fuzz/memory_states.hpp"
#include "walcat/app/pipeline.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/not_ready.hpp"
#include "walcat/base/text.hpp"
#include "walcat/plugin/pgoutput/reassembler.hpp"

namespace walcat::test {
namespace {

using namespace change;
using cli::OutputSettings;

/// That of a database from which everything has been dropped.
class EmptyCatalog final : public catalog::Reader {
 public:
  void ask(const catalog::Request& request) override { request_ = request; }

  std::optional<catalog::Answer> take() override {
    using catalog::QuarterHours;
    catalog::Answer answer{
        .update = {.look = {Lsn{UINT64_MAX}},
                   .dropped_types = {request_.types.begin(), request_.types.end()}},
        .awaited_has_no_ddl = true};
    const QuarterHours from = request_.utc_offsets_from.value_or(QuarterHours{});
    for (const QuarterHours quarter : {from, from + QuarterHours{1}})
      answer.utc_offsets[quarter] = std::chrono::seconds{-12345};
    return answer;
  }

  Watch watch() const override { return {}; }

 private:
  catalog::Request request_;
};

void take(app::Pipeline& pipeline, Lsn lsn, std::string_view message) {
  for (;;) {
    try {
      pipeline.handler().take(lsn, message);
      return;
    } catch (const NotReady&) {
      continue;  // The answer is there at once.
    }
  }
}

class TrustingAudit final : public plugin::Audit {
 public:
  void ask(catalog::Streamed /*transaction*/) override {}
  bool has_passed() override { return true; }
  Watch watch() const override { return {}; }
};

constexpr int server_version = 150000;

using Messages = std::vector<std::pair<Lsn, std::vector<char>>>;

/// The plugin's messages, with its streamed transactions in their places.
Messages reassemble(const std::string& plugin, std::string_view input) {
  Messages messages;
  const auto add = [&](Lsn lsn, std::string_view message) {
    messages.emplace_back(lsn, std::vector<char>{message.begin(), message.end()});
  };
  TrustingAudit audit;
  std::unique_ptr<plugin::Reassembler> reassembler;
  for_each_message(input, [&](std::size_t offset, std::string_view message) {
    if (!reassembler && plugin == "pgoutput")
      reassembler = plugin::pgoutput::make_reassembler(server_version, /*room=*/4000, audit);
    try {
      if (!reassembler || !reassembler->take(Lsn{offset + 1}, message))
        add(Lsn{offset + 1}, message);
      while (const auto next = reassembler ? reassembler->next() : std::nullopt)
        add(next->lsn, next->bytes);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::undecodable && error.kind() != ErrorKind::cannot_reassemble)
        throw;
      reassembler.reset();
    }
  });
  return messages;
}

class Collector final : public RecordWriter {
 public:
  void write(const Record& record) override {
    text.append(record.bytes).append(record.more).append(record.unfinished ? "" : "\n");
  }
  void hold(std::string_view /*cause*/) override { held_from_ = text.size(); }
  void release(const Record& first) override {
    const std::string held = text.substr(held_from_);
    text.resize(held_from_);
    write(first);
    text += held;
  }

  std::string text;

 private:
  std::size_t held_from_ = 0;
};

/// wal2json drops a bytea's first two bytes as the plugin does. From a server they are ASCII, but
/// here they may be part of a character, whose rest then begins the string.
std::string without_cut_characters(std::string_view json) {
  std::string rest;
  for (const char byte : json)
    if (!rest.ends_with('"') || (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U) rest += byte;
  return rest;
}

/// The other outputs trust the server's text of a number, an array or JSON, and copy it as it is.
bool is_json_for_any_input(const OutputSettings& settings) {
  return settings.format == "debezium" || settings.values == Values::text;
}

std::vector<OutputSettings> outputs_of(const std::string& plugin) {
  FilterSettings filter;
  filter.excluded_tables.add(Pattern::parse("x*", 2).value_or(Pattern{}));
  if (plugin == "wal2json") {
    return {{.filter = filter},
            {.options = {{"format-version", "2"}, {"include-schemas", "0"}}, .filter = filter}};
  }
  if (plugin == "test_decoding") {
    return {{.filter = filter},
            {.format = "json", .transactions = true},
            {.format = "json", .transactions = true, .values = Values::text}};
  }
  const plugin::Options options{
      {"include-timestamp"}, {"include-lsn"}, {"include-pk"}, {"include-origin"}, {"pretty-print"}};
  const OutputSettings format_1{.format = "wal2json", .options = options, .publications = {"p"}};
  OutputSettings format_2 = format_1;
  format_2.options.push_back({"format-version", "2"});
  return {format_1,
          format_2,
          {.format = "debezium", .options = {{"topic.prefix", "p"}}, .publications = {"p"}},
          {.format = "json", .publications = {"p"}, .filter = filter, .transactions = true},
          {.format = "json", .publications = {"p"}, .schema_changes = true, .values = Values::json},
          {.format = "json",
           .publications = {"p"},
           .transactions = true,
           .schema_changes = true,
           .values = Values::text}};
}

}  // namespace

void require_json(std::string_view text) {
  if (nlohmann::json::accept(text)) return;
  try {
    std::ignore = nlohmann::json::parse(text);
  } catch (const nlohmann::json::out_of_range&) {
    return;  // JSON allows numbers that no double holds.
  }
}

std::string run_pipelines(const std::string& plugin, std::string_view input) {
  const Messages messages = reassemble(plugin, input);
  std::string all;
  for (const OutputSettings& settings : outputs_of(plugin)) {
    const auto plan = app::plan_decoding(settings, {plugin, false, server_version}, Encoding{});
    EmptyCatalog reader;
    catalog::Tracker tracker{
        reader, [now = Instant{}]() mutable { return now += std::chrono::seconds{1}; }};
    Warnings warnings{/*strict=*/false};
    MemoryStates states;
    Collector out;
    app::Pipeline pipeline{
        plan, settings, {server_version, Encoding{}}, {tracker, warnings, states}, {&out}};
    for (const auto& [lsn, message] : messages) {
      try {
        take(pipeline, lsn, {message.data(), message.size()});
      } catch (const Error& error) {
        const bool is_lossy_key = std::string_view{error.what()}.ends_with("identify its row");
        if (error.kind() != ErrorKind::undecodable && !is_lossy_key) throw;
      }
    }
    const auto text = settings.format == "wal2json" ? without_cut_characters(out.text) : out.text;
    if (!settings.is_raw() && Encoding{}.to_utf8(text) != text)
      throw std::logic_error{"the output is not UTF-8"};
    if (is_json_for_any_input(settings) && !out.text.empty()) {
      for (const std::string_view line : split(trim(out.text), '\n')) require_json(line);
    }
    all += out.text;
  }
  return all;
}

}  // namespace walcat::test
