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
#include "walcat/plugin/reassembler.hpp"

namespace walcat::plugin {

/// A decoder or a raw filter. It lasts through reconnects, and sees each message once. Only the
/// messages that describe tables can come again.
class MessageHandler : public Interface {
 public:
  /// If this throws, the message has had no effect. A malformed message throws `undecodable`.
  virtual void take(Lsn lsn, std::string_view message) = 0;
};

// The plugins that a new slot gets if the user names none.
inline constexpr const char* default_name = "test_decoding";
inline constexpr const char* name_for_publications = "pgoutput";

struct Traits {
  /// Every server has the plugin.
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

  /// Whether decoded changes have little more than the columns' names and values.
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
  ignored,  ///< The option asks for what is done anyway, or for what a format has no place for.
  refused,
};

/// What walcat knows of an output plugin. The base class stands for an unknown plugin, whose
/// messages can only be passed on. A known plugin overrides the functions that its traits promise.
class Plugin : public Interface {
 public:
  virtual Traits traits() const { return {}; }
  virtual Boundaries boundaries(const Options& /*options*/) const { return {}; }
  /// Whether the option means the same without a value as with "true".
  virtual bool is_flag(const Option& /*option*/) const { return false; }

  // For a plugin with the trait `reads_publications`.

  /// Adds the options that ask for the publications. Those are named either in `request` or in the
  /// user's options, `given`. Throws `refused` if both name some, or neither does.
  virtual Request with_publications(Request request, const Options& /*given*/,
                                    const Encoding& /*encoding*/) const {
    return request;
  }

  // For a plugin with the trait `has_decoder`.

  virtual OptionUse use_when_decoding(const Option& /*option*/) const { return OptionUse::refused; }
  /// The options that make the plugin send logical messages; nothing if it cannot on this server.
  virtual std::optional<Options> options_for_messages(int /*server_version*/) const {
    return Options{};
  }
  /// Changes the options so that the plugin streams open transactions, and makes a reassembler that
  /// keeps at most `room` bytes of them. Null if the plugin or the server cannot do that.
  virtual std::unique_ptr<Reassembler> ask_for_open_transactions(Options& /*options*/,
                                                                 int /*server_version*/,
                                                                 std::uint64_t /*room*/,
                                                                 Audit& /*audit*/) const {
    return nullptr;
  }
  /// The options that make the plugin send the time of each commit.
  virtual Options options_for_times() const { return {}; }
  /// Makes a handler that decodes the messages, and passes the changes to the listener.
  virtual std::unique_ptr<MessageHandler> decoder(const Options& /*given*/,
                                                  change::Listener& /*listener*/,
                                                  const Server& /*server*/) const {
    return nullptr;
  }

  // For a plugin with the trait `has_raw_filter`. `given` are the user's options.

  virtual Request request_for_filtering(const Options& given) const { return {.options = given}; }
  /// Makes a handler that keeps the plugin's own format. It leaves out unwanted changes, and the
  /// transactions in which no change remains.
  virtual std::unique_ptr<MessageHandler> raw_filter(const Options& /*given*/,
                                                     change::Annotator& /*annotator*/,
                                                     RecordWriter& /*out*/,
                                                     const Server& /*server*/) const {
    return nullptr;
  }
};

/// Finds a plugin by its name. An unknown name gives a plain `Plugin`.
using Registry = const Plugin& (*)(std::string_view name);

}  // namespace walcat::plugin
