#pragma once

#include <memory>
#include <string_view>

#include "walcat/base/lsn.hpp"
#include "walcat/base/record.hpp"
#include "walcat/base/settings.hpp"
#include "walcat/change/annotator.hpp"
#include "walcat/change/change.hpp"

namespace walcat::plugin {

/// Makes something else of a plugin's messages. It lasts through reconnects, and sees each message
/// once, apart from those that describe tables.
class Translator {
 public:
  Translator() = default;
  Translator(const Translator&) = delete;
  Translator& operator=(const Translator&) = delete;
  virtual ~Translator() = default;

  /// If it throws, the message has had no effect. The kind is `undecodable` if it is malformed.
  virtual void take(Lsn lsn, std::string_view message) = 0;
};

// A decoder tells a listener what the messages mean.

std::unique_ptr<Translator> pgoutput_decoder(change::Listener& listener);
std::unique_ptr<Translator> test_decoding_decoder(change::Listener& listener, int server_version);

// A sieve keeps the plugin's own format, and leaves out the changes that are not wanted and the
// transactions that this empties.

std::unique_ptr<Translator> test_decoding_sieve(change::Annotator& annotator, RecordWriter& out,
                                                int server_version);
/// `options` are the user's. The plugin must be given `wal2json_sieve_options` of them.
std::unique_ptr<Translator> wal2json_sieve(const PluginOptions& options,
                                           change::Annotator& annotator, RecordWriter& out);
PluginOptions wal2json_sieve_options(PluginOptions options);

}  // namespace walcat::plugin
