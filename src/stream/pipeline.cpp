#include "walcat/stream/pipeline.hpp"

#include "walcat/format/json.hpp"
#include "walcat/format/labeller.hpp"
#include "walcat/format/wal2json.hpp"

namespace walcat::stream {

Pipeline::Pipeline(const Route& route, const OutputSettings& settings, int server_version,
                   Encoding encoding, change::Catalog& catalog, RecordWriter& out)
    : plugin_(route.plugin),
      out_(out),
      encoding_(std::move(encoding)),
      annotator_(settings.filter, /*finds_keys=*/settings.format == Format::json || route.labelled,
                 catalog, encoding_) {
  if (route.way == Route::Way::sifted) {
    entrance_ = plugin_ == "wal2json"
                    ? plugin::wal2json_sieve(settings.options, annotator_, out)
                    : plugin::test_decoding_sieve(annotator_, out, server_version);
    return;
  }
  const auto make = [&](RecordWriter& to) { return make_formatter(settings, catalog, to); };
  RecordWriter& converter = *this;
  formatter_ = route.labelled ? std::make_unique<format::Labeller>(
                                    make, settings.numbers_as_strings, encoding_, converter)
                              : make(converter);
  selector_ = std::make_unique<change::Selector>(annotator_, *formatter_);
  entrance_ = plugin_ == "pgoutput" ? plugin::pgoutput_decoder(*selector_)
                                    : plugin::test_decoding_decoder(*selector_, server_version);
}

std::unique_ptr<change::Formatter> Pipeline::make_formatter(const OutputSettings& settings,
                                                            change::Catalog& catalog,
                                                            RecordWriter& to) {
  if (settings.format == Format::json) {
    return std::make_unique<format::JsonFormatter>(settings, encoding_, to);
  }
  wal2json_ = format::Wal2jsonOptions::parse(settings.options);
  const auto make = wal2json_.version == 1 ? format::wal2json_format_1 : format::wal2json_format_2;
  return make(wal2json_, catalog, encoding_, to);
}

Record Pipeline::in_utf8(Record record) {
  // On a slot of wal2json these are a snapshot's rows, and the plugin's own lines follow them in
  // the database's encoding.
  if (plugin_ != "wal2json") record.bytes = encoding_.to_utf8(record.bytes, converted_);
  return record;
}

}  // namespace walcat::stream
