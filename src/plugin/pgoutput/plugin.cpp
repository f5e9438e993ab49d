#include "walcat/plugin/pgoutput/plugin.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/big_endian.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/text.hpp"
#include "walcat/plugin/pgoutput/decoder.hpp"
#include "walcat/plugin/pgoutput/reassembler.hpp"

namespace walcat::plugin::pgoutput {
namespace {

Role role_of(std::string_view message) {
  switch (message.empty() ? '\0' : message.front()) {
    case 'B':  // Begin
    case 'b':  // Begin Prepare
      return Role::begin;
    case 'C':  // Commit
    case 'P':  // Prepare
    case 'K':  // Commit Prepared
    case 'r':  // Rollback Prepared
      return Role::end;
    case 'R':  // Relation
    case 'Y':  // Type
    case 'A':  // Stream Abort, which server 18 sends unasked for a transaction that it never sent
      return Role::metadata;
    case 'M':  // Message, whose flags say whether it belongs to a transaction
      return message.size() > 1 && message[1] == 0 ? Role::end : Role::change;
    default:
      return Role::change;
  }
}

// In each message that ends a transaction, a time follows the flags and two LSNs.
CommitTimeField time_of_commit_message(std::string_view message) {
  constexpr std::size_t offset = 18;
  if (message.starts_with('M') || message.size() < offset + sizeof(std::uint64_t)) return {};
  return {.time = big_endian<std::uint64_t>(message.substr(offset))};
}

// A streamed transaction may lack its Origin.
bool is_origin(std::string_view message) { return message.starts_with('O'); }

/// Splits a list of identifiers as the server does. Unquoted names are folded to lower case.
std::vector<std::string> parse_names(std::string_view list) {
  std::vector<std::string> names;
  while (!(list = trim(list)).empty()) {
    const bool quoted = list.starts_with('"') && closing_quote(list) != std::string_view::npos;
    const auto end = std::min(list.find(',', quoted ? closing_quote(list) : 0), list.size());
    const std::string_view name = trim(list.substr(0, end));
    names.push_back(quoted ? unquote(name) : lower_case(name));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return names;
}

class Pgoutput final : public Plugin {
 public:
  Traits traits() const override {
    return {.built_in = true,
            .reads_publications = true,
            .has_decoder = true,
            .describes_tables = true,
            .survives_stray_aborts = true};
  }

  Boundaries boundaries(const Options& options) const override {
    if (option_flag(options, "streaming").value_or(false)) return {.streaming_option = "streaming"};
    return {.role_of = role_of,
            .repeatable = false,
            .is_unsteady = is_origin,
            .commit_time_of = time_of_commit_message};
  }

  Request with_publications(Request request, const Options& given,
                            const Encoding& encoding) const override {
    if (const auto listed = option_value(given, "publication_names")) {
      if (!request.publications.empty()) {
        throw Error{ErrorKind::refused, "--publication cannot be used with -o publication_names"};
      }
      request.publications = parse_names(*listed);
    }
    if (request.publications.empty()) {
      throw Error{ErrorKind::refused, "a slot of plugin \"pgoutput\" needs a publication",
                  "Name one with --publication."};
    }
    std::vector<std::string> names;
    names.reserve(request.publications.size());
    for (const std::string& name : request.publications)
      names.push_back(enquote(encoding.from_utf8(name), '"'));
    if (!option_value(request.options, "proto_version"))
      request.options.push_back({"proto_version", "1"});
    request.options.push_back({"publication_names", fmt::to_string(fmt::join(names, ","))});
    return request;
  }

  OptionUse use_when_decoding(const Option& option) const override {
    if (option.name == "origin") return OptionUse::passed;
    const bool changes_nothing =
        option.is_one_of({"proto_version", "publication_names"}) ||
        (option.name == "messages" && option.boolean() == true) ||
        (option.is_one_of({"binary", "streaming", "two_phase"}) && option.boolean() == false);
    return changes_nothing ? OptionUse::ignored : OptionUse::refused;
  }

  std::optional<Options> options_for_messages(int server_version) const override {
    if (server_version < since::pgoutput_messages) return std::nullopt;
    return Options{{"messages", "true"}};
  }

  std::unique_ptr<Reassembler> ask_for_open_transactions(Options& options, int server_version,
                                                         std::uint64_t room,
                                                         Audit& audit) const override {
    if (!has_decoding_repairs(server_version)) return nullptr;
    std::erase_if(options, [](const Option& option) { return option.name == "proto_version"; });
    options.insert(options.end(), {{"proto_version", "2"}, {"streaming", "on"}});
    return make_reassembler(server_version, room, audit);
  }

  std::unique_ptr<MessageHandler> decoder(const Options& /*given*/, change::Listener& listener,
                                          const Server& server) const override {
    return make_decoder(listener, server.encoding);
  }
};

}  // namespace

const Plugin& plugin() {
  static const Pgoutput instance;
  return instance;
}

}  // namespace walcat::plugin::pgoutput
