#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "walcat/base/pattern_set.hpp"
#include "walcat/catalog/catalog.hpp"
#include "walcat/change/mask_key.hpp"

namespace walcat::change {

/// One or more --mask options that mask in the same way.
struct Mask {
  enum class Method : std::uint8_t { hash, email, null, constant };

  Method method = Method::hash;
  /// In UTF-8.
  std::string constant;
  PatternSet columns;

  bool needs_key() const { return method == Method::hash || method == Method::email; }
  /// As the option has it: "hash", "const:TEXT".
  std::string how() const;
};

/// A constant, as the server prints it after it has read it as a value of some type.
struct Spelling {
  std::string text;
  /// In the server's encoding.
  std::string bytes;
  /// Why the type does not take the constant; empty if it does.
  std::string error;
};

/// Takes the constant, and the type as SQL spells it. It may have to wait for the server.
using Speller = std::function<Spelling(const std::string&, const std::string&)>;

/// A mask, fitted to the type of one column.
class ColumnMask {
 public:
  struct Column {
    /// Null if the type is not known.
    const catalog::DataType* type = nullptr;
    std::int32_t modifier = -1;
    bool not_null = false;
  };

  ColumnMask(const Mask& mask, std::shared_ptr<MaskKey> key, Column column,
             const catalog::Catalog& catalog, const Speller& spell);

  const std::string& how() const { return how_; }
  /// Why the mask cannot be used for the column; empty if it can.
  const std::string& misfit() const { return misfit_; }
  /// Why different values may get the same result; empty if they do not.
  std::string collision() const;
  /// Two masks give the same results if their IDs are equal. It is never 0.
  std::uint32_t id() const;

  struct Result {
    std::string_view text;
    std::string_view bytes;
  };
  /// Nothing stands for NULL. The result may be a view of `buffer`.
  std::optional<Result> apply(std::string_view value, std::string& buffer) const;

 private:
  enum class Form : std::uint8_t { null, constant, text, uuid, bytea, integer };

  void fit_keyed(const Mask& mask, const catalog::DataType& type);
  void fit_constant(const Mask& mask, const catalog::DataType& type, const Speller& spell);
  void hash_text(std::string_view value, std::string& out) const;

  std::string how_;
  std::shared_ptr<MaskKey> key_;
  Form form_ = Form::null;
  std::string misfit_;
  Spelling constant_;
  /// The most characters that the type holds.
  std::size_t length_ = SIZE_MAX;

  // For Form::text.
  std::size_t digits_ = 0;
  std::string_view suffix_;
  /// The type takes texts for equal that differ in trailing spaces.
  bool is_padded_ = false;
  /// Null if letter case counts.
  std::string (*fold_)(std::string_view) = nullptr;
};

/// Whether a masked column may show this default, because it has no constant.
bool is_harmless_default(std::string_view expression);

}  // namespace walcat::change
