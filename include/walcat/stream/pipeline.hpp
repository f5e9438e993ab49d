#pragma once

#include <memory>
#include <string>

#include "walcat/base/encoding.hpp"
#include "walcat/change/selector.hpp"
#include "walcat/format/wal2json_options.hpp"
#include "walcat/plugin/translator.hpp"
#include "walcat/stream/route.hpp"

namespace walcat::stream {

/// The stages of a route that does more than pass messages on:
///
///   sifted   sieve -> out
///   decoded  decoder -> selector -> formatter -> UTF-8 -> out
class Pipeline final : private RecordWriter {
 public:
  Pipeline(const Route& route, const OutputSettings& settings, int server_version,
           Encoding encoding, change::Catalog& catalog, RecordWriter& out);

  const std::string& plugin() const { return plugin_; }
  /// The way in for a snapshot's rows, if the route is decoded.
  change::Selector& selector() { return *selector_; }
  plugin::Translator& entrance() { return *entrance_; }

 private:
  std::unique_ptr<change::Formatter> make_formatter(const OutputSettings& settings,
                                                    change::Catalog& catalog, RecordWriter& to);

  void write(const Record& record) override { out_.write(in_utf8(record)); }
  void hold() override { out_.hold(); }
  void release(const Record& first) override { out_.release(in_utf8(first)); }
  Record in_utf8(Record record);

  std::string plugin_;
  RecordWriter& out_;
  Encoding encoding_;
  std::string converted_;
  change::Annotator annotator_;
  format::Wal2jsonOptions wal2json_;
  std::unique_ptr<change::Formatter> formatter_;
  std::unique_ptr<change::Selector> selector_;
  std::unique_ptr<plugin::Translator> entrance_;
};

}  // namespace walcat::stream
