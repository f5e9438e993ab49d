#pragma once

#include <string>

#include "walcat/base/encoding.hpp"
#include "walcat/base/record.hpp"
#include "walcat/base/settings.hpp"
#include "walcat/change/change.hpp"

namespace walcat::format {

/// --format=json: an object for each change, in the database's encoding.
class JsonFormatter final : public change::Formatter {
 public:
  JsonFormatter(const OutputSettings& settings, const Encoding& encoding, RecordWriter& out)
      : settings_(settings), encoding_(encoding), out_(out) {}

  void begin(const change::Transaction& transaction) override;
  void change(const change::Change& change) override;
  void message(const change::Message& message) override;
  void commit(const change::Transaction& transaction) override;

 private:
  void start_line(std::string_view op);
  void append_place(std::uint64_t seq);
  void end_line();

  const OutputSettings& settings_;
  const Encoding& encoding_;
  RecordWriter& out_;
  std::string line_;
  bool in_snapshot_ = false;
  // The transaction's members, which go before and after "seq".
  std::string xid_;
  std::string lsn_and_time_;
};

}  // namespace walcat::format
