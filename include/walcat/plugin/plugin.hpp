#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/base/interface.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/base/record.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/change/change.hpp"
#include "walcat/plugin/boundaries.hpp"
#include "walcat/plugin/options.hpp"

namespace walcat::plugin {

/// A decoder or a raw filter. It lasts through reconnects, and sees each message once, apart from
/// those that describe tables.
class MessageHandler : public Interface {
 public:
  /// If it throws, the message has had no effect. The kind is `undecodable` if it is malformed.
  virtual void take(Lsn lsn, std::string_view message) = 0;
};

// The plugins that a new slot gets if the user names none.
inline constexpr const char* default_name = "test_decoding";
inline constexpr const char* name_for_publications = "pgoutput";

struct Traits {
  /// Every server has it.
  bool built_in = false;
  bool reads_publications = false;
  bool has_decoder = false;
  /// Its decoder knows a table's OID, types and replica identity, and a transaction's commit LSN.
  bool describes_tables = false;
  bool has_raw_filter = false;
  /// It sends only committed transactions, even from a two-phase slot.
  bool ignores_two_phase = false;
  /// See pg/replication/stray_aborts.hpp.
  bool survives_stray_aborts = false;
  /// The name of the format that the plugin's own output already has, if any.
  std::string_view format;
  LinePrefixes line_prefixes;

  /// Whether its changes come with names and values, and little else.
  bool decodes_without_descriptions() const { return has_decoder && !describes_tables; }
};

/// What a stream asks of the plugin.
struct Request {
  Options options;
  /// In UTF-8.
  std::vector<std::string> publications;
  /// No part of a transaction's output is usable without the rest.
  bool indivisible = false;
};

/// Where the messages come from.
struct Server {
  int version = 0;
  Encoding encoding;
};

/// What becomes of one of the user's options when walcat decodes the stream.
enum class OptionUse : std::uint8_t {
  passed,
  ignored,  ///< It asks for what is done anyway, or for what a format has no place for.
  refused,
};

/// What walcat knows of an output plugin. This class stands for an unknown one, whose messages can
/// only be passed on. A known plugin overrides the functions that its traits promise.
class Plugin : public Interface {
 public:
  virtual Traits traits() const { return {}; }
  virtual Boundaries boundaries(const Options& /*options*/) const { return {}; }
  /// Whether the option means the same without a value as with "true".
  virtual bool is_flag(const Option& /*option*/) const { return false; }

  // With `reads_publications`.

  /// Adds the options that ask for the request's publications, or for those that the user's own
  /// options list. Throws `refused` unless exactly one of the two names some.
  virtual Request with_publications(Request request, const Options& /*given*/,
                                    const Encoding& /*encoding*/) const {
    return request;
  }

  // With `has_decoder`.

  virtual OptionUse use_when_decoding(const Option& /*option*/) const { return OptionUse::refused; }
  /// The options that make it send logical messages; nothing if it cannot on this server.
  virtual std::optional<Options> options_for_messages(int /*server_version*/) const {
    return Options{};
  }
  /// The options that make it tell when a transaction committed.
  virtual Options options_for_times() const { return {}; }
  /// Tells the listener what the messages mean.
  virtual std::unique_ptr<MessageHandler> decoder(const Options& /*given*/,
                                                  change::Listener& /*listener*/,
                                                  const Server& /*server*/) const {
    return nullptr;
  }

  // With `has_raw_filter`. `given` are the user's options.

  virtual Request request_for_filtering(const Options& given) const { return {.options = given}; }
  /// Keeps the plugin's own format, and leaves out the changes that are not wanted and the
  /// transactions that this empties.
  virtual std::unique_ptr<MessageHandler> raw_filter(const Options& /*given*/,
                                                     change::Annotator& /*annotator*/,
                                                     RecordWriter& /*out*/,
                                                     const Server& /*server*/) const {
    return nullptr;
  }
};

/// Finds a plugin by its name. Any name gives one.
using Registry = const Plugin& (*)(std::string_view name);

}  // namespace walcat::plugin
