#pragma once

#include <cstdint>
#include <string>

#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/format/debezium/converter.hpp"
#include "walcat/format/debezium/layout.hpp"

namespace walcat::format::debezium {

/// A row or a key as a JSON object.
struct Image {
  /// Empty if there is no such row or key.
  std::string text;
  /// The image has a null that the table's usual schema does not allow.
  bool is_relaxed = false;
};

/// Makes the images of one change, and reports each `Loss`. A report can throw, and so can a wait
/// for the catalog.
class RowWriter {
 public:
  /// Where a consumer gets the large values that the server has not sent.
  enum class Unsent : std::uint8_t {
    earlier_record,  ///< The row has kept its key.
    backfill,
    nowhere,
  };

  RowWriter(const change::Change& change, const catalog::Moment& moment, Layout& layout,
            const Options& options, const change::Context& context)
      : change_(change), moment_(moment), layout_(layout), options_(options), context_(context) {}

  void expect_unsent(Unsent source) { unsent_ = source; }

  /// `row` is one of the change's, or null.
  void write_row(const change::Row* row, Image& image);
  /// Leaves the image empty if conversion to UTF-8 has damaged the key, because that key could
  /// stand for other rows too.
  void write_key(const change::Row* row, Image& image,
                 Converter::Style style = Converter::Style::json);

 private:
  /// `cell` is null if the server has not sent the column.
  void append_field(Image& image, Field& field, const change::Cell* cell, Converter& converter);
  void append_null(Image& image, Field& field);
  void append_unavailable(Image& image, Field& field);
  void report(Field& field, Loss loss);

  const change::Change& change_;
  catalog::Moment moment_;
  Layout& layout_;
  const Options& options_;
  const change::Context& context_;
  Unsent unsent_ = Unsent::earlier_record;
};

}  // namespace walcat::format::debezium
