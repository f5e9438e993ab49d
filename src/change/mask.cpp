#include "walcat/change/mask.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <climits>
#include <cwchar>
#include <cwctype>
#include <functional>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "walcat/base/crc.hpp"
#include "walcat/base/encoding.hpp"
#include "walcat/base/text.hpp"
#include "walcat/base/utf8_locale.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::change {
namespace {

/// 80 bits. Among a billion values, two share them with a chance of one in two million.
constexpr std::size_t hash_digits = 20;
constexpr std::size_t hash_bytes = 16;
constexpr std::string_view email_suffix = "@example.com";

bool is_one_of(const catalog::DataType& type, std::initializer_list<std::string_view> names) {
  return type.oid < value::first_own_oid && std::ranges::count(names, type.name.name) > 0;
}

void append_uuid(std::string& out, MaskKey::Digest bytes) {
  // The bits of version 4, which programs may insist on.
  bytes[6] = (bytes[6] & 0x0FU) | 0x40U;
  bytes[8] = (bytes[8] & 0x3FU) | 0x80U;
  append_hex(out, std::span{bytes}.first(hash_bytes));
  for (const std::size_t place : {8U, 13U, 18U, 23U}) out.insert(place, 1, '-');
}

std::string fold_case(std::string_view utf8) {
  const Utf8Locale locale;
  std::string folded;
  std::mbstate_t state{};
  for (wchar_t letter = 0; !utf8.empty();) {
    const std::size_t size = std::mbrtowc(&letter, utf8.data(), utf8.size(), &state);
    if (size == 0 || size > utf8.size()) return folded.append(utf8);
    std::array<char, MB_LEN_MAX> bytes{};
    const auto lower = static_cast<wchar_t>(std::towlower(static_cast<wint_t>(letter)));
    folded.append(bytes.data(), std::wcrtomb(bytes.data(), lower, &state));
    utf8.remove_prefix(size);
  }
  return folded;
}

std::size_t count_characters(std::string_view utf8) {
  return static_cast<std::size_t>(std::ranges::count_if(utf8, std::not_fn(is_continuation)));
}

}  // namespace

std::string Mask::how() const {
  return std::array{"hash", "email", "null", "const:"}.at(static_cast<std::size_t>(method)) +
         constant;
}

ColumnMask::ColumnMask(const Mask& mask, std::shared_ptr<MaskKey> key, Column column,
                       const catalog::Catalog& catalog, const Speller& spell)
    : how_(mask.how()), key_(mask.needs_key() ? std::move(key) : nullptr) {
  assert(key_ || !mask.needs_key());
  auto& [type, modifier, not_null] = column;
  while (type != nullptr && type->base) {
    not_null = not_null || type->not_null;
    modifier = type->base->second;
    type = catalog.type(type->base->first, modifier);
  }
  // The modifier counts the four bytes of a value's header too.
  if (type != nullptr && is_one_of(*type, {"varchar", "bpchar"}) && modifier > 4)
    length_ = static_cast<std::size_t>(modifier - 4);

  if (mask.method == Mask::Method::null) {
    if (not_null) misfit_ = "it is NOT NULL";
  } else if (type == nullptr) {
    misfit_ = "its type is not known";
  } else if (mask.needs_key()) {
    fit_keyed(mask, *type);
  } else {
    fit_constant(mask, *type, spell);
  }
}

void ColumnMask::fit_keyed(const Mask& mask, const catalog::DataType& type) {
  const bool is_email = mask.method == Mask::Method::email;
  if (type.kind == 'b' && type.name.name == "citext")
    fold_ = type.folds_all_letters ? fold_case : lower_case;
  if (fold_ != nullptr || is_one_of(type, {"text", "varchar", "bpchar", "name"})) {
    form_ = Form::text;
    is_padded_ = is_one_of(type, {"bpchar"});
    if (is_email) suffix_ = email_suffix;
    digits_ = std::min(hash_digits, length_ - std::min(length_, suffix_.size()));
    if (digits_ == 0) misfit_ = fmt::format("an address needs {} characters", suffix_.size() + 1);
  } else if (!is_email && is_one_of(type, {"int2", "int4", "int8"})) {
    form_ = Form::integer;
  } else if (!is_email && is_one_of(type, {"uuid", "bytea"})) {
    form_ = type.name.name == "uuid" ? Form::uuid : Form::bytea;
  } else {
    misfit_ = fmt::format("its type is {}, and that mask is for {}", type.with_modifier,
                          is_email ? "text" : "text, integers, uuid and bytea");
  }
}

void ColumnMask::fit_constant(const Mask& mask, const catalog::DataType& type,
                              const Speller& spell) {
  form_ = Form::constant;
  // A cast would cut the text short.
  if (count_characters(mask.constant) > length_) {
    misfit_ = fmt::format("it holds only {} characters", length_);
    return;
  }
  constant_ = spell(mask.constant, type.with_modifier);
  misfit_ = constant_.error;
}

std::string ColumnMask::collision() const {
  if (!key_) return "all rows would get the same value";
  if (form_ != Form::text || digits_ == hash_digits) return {};
  return fmt::format("two values could get the same result in fewer than {} characters",
                     hash_digits + suffix_.size());
}

std::uint32_t ColumnMask::id() const {
  return extend_crc(key_ ? key_->id() : 0, fmt::format("{} {} {} {}", static_cast<int>(form_),
                                                       digits_, suffix_, constant_.text)) |
         1U;
}

std::optional<ColumnMask::Result> ColumnMask::apply(std::string_view value,
                                                    std::string& buffer) const {
  assert(misfit_.empty());
  buffer.clear();
  switch (form_) {
    case Form::null:
      return std::nullopt;
    case Form::constant:
      return Result{constant_.text, constant_.bytes};
    case Form::text:
      hash_text(value, buffer);
      break;
    case Form::uuid:
      append_uuid(buffer, key_->digest(value));
      break;
    case Form::bytea: {
      const auto digest = key_->digest(value::parse_bytea(value).value_or(std::string{value}));
      append_hex(buffer = "\\x", std::span{digest}.first(hash_bytes));
      break;
    }
    case Form::integer:
      buffer = std::to_string(key_->permute(parse_number<std::int64_t>(value).value_or(0)));
      break;
  }
  return Result{buffer, buffer};
}

void ColumnMask::hash_text(std::string_view value, std::string& out) const {
  if (is_padded_) value = value.substr(0, value.find_last_not_of(' ') + 1);
  const MaskKey::Digest digest =
      fold_ != nullptr ? key_->digest(fold_(value)) : key_->digest(value);
  append_hex(out, std::span{digest}.first(hash_digits / 2));
  out.resize(digits_);
  out += suffix_;
  if (is_padded_ && length_ != SIZE_MAX) out.resize(length_, ' ');
}

bool is_harmless_default(std::string_view expression) {
  if (consume(expression, "nextval('"))
    return expression.substr(expression.find('\'') + 1) == "::regclass)";
  return expression.ends_with("()") && expression.find_first_of("('") == expression.size() - 2 &&
         !contains(expression, " ");
}

}  // namespace walcat::change
