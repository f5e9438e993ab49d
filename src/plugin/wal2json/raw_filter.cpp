#include "walcat/plugin/wal2json/raw_filter.hpp"

#include <algorithm>

#include "walcat/base/error.hpp"
#include "walcat/base/text.hpp"
#include "walcat/plugin/name_cache.hpp"
#include "walcat/plugin/wal2json/boundaries.hpp"

namespace walcat::plugin::wal2json {
namespace {

using change::Op;
using change::op_names;

constexpr auto npos = std::string_view::npos;

/// A member of an object, whose value is a string.
struct Member {
  std::size_t begin = 0;
  std::string_view value;  ///< Without its quotes, but with its escapes.
  std::size_t end = 0;
};

// The quotes around a key cannot occur inside a string, and ours come before any nested object.
Member find_member(std::string_view object, std::string_view key) {
  const auto begin = object.find(key);
  const auto open = begin == npos ? npos : object.find('"', begin + key.size());
  for (std::size_t at = open == npos ? npos : open + 1; at < object.size(); ++at) {
    if (object[at] == '"') return {begin, object.substr(open + 1, at - open - 1), at + 1};
    if (object[at] == '\\') ++at;
  }
  throw Error{ErrorKind::undecodable, "malformed wal2json message: no " + std::string{key}};
}

/// The plugin escapes only ASCII, and leaves the rest in the database's encoding.
std::string unescape(std::string_view value) {
  constexpr std::string_view letters = "bfnrt";
  constexpr std::string_view meanings = "\b\f\n\r\t";
  std::string text;
  for (std::size_t at = 0; at < value.size(); ++at) {
    if (value[at] != '\\') {
      text += value[at];
    } else if (value[++at] == 'u') {
      text += static_cast<char>(parse_number<int>(value.substr(at + 1, 4), 16).value_or('?'));
      at += 4;
    } else {
      const auto letter = letters.find(value[at]);
      text += letter != npos ? meanings[letter] : value[at];
    }
  }
  return text;
}

class RawFilter final : public MessageHandler {
 public:
  RawFilter(const Settings& given, const Boundaries& boundaries, change::Annotator& annotator,
            RecordWriter& out)
      : annotator_(annotator),
        out_(out),
        role_of_(boundaries.role_of),
        format_1_(given.version == 1),
        joins_chunks_(given.has_one_line_a_transaction()),
        shows_brackets_(format_1_ || given.transaction),
        shows_schemas_(given.schemas),
        separator_(joins_chunks_ && given.pretty ? "\n" : "") {}

  void take(Lsn lsn, std::string_view message) override {
    const Role role = role_of_(message);
    if (role == Role::begin) {
      head_ = message;
      begun_ = false;
      empty_ = true;
    } else if (role == Role::change) {
      change(lsn, message);
    } else if (format_1_ ? message.starts_with('{') : message.starts_with(R"({"action":"M")")) {
      if (annotator_.wants(Op::message)) out_.write({message});  // A message outside a transaction.
    } else {
      if (empty_) annotator_.note_empty_transaction();
      if (begun_ && shows_brackets_) out_.write({separator_, message});
    }
  }

 private:
  void change(Lsn lsn, std::string_view message) {
    const Op op = op_of(message);
    empty_ = false;
    if (!annotator_.wants(op)) return;
    if (op == Op::message) {
      write(message);
      return;
    }
    const Member schema = find_member(message, R"("schema":)");
    const Member name = find_member(message, R"("table":)");
    if (name.begin < schema.end) throw Error{ErrorKind::undecodable, "malformed wal2json message"};
    tables_.trim();
    change::Table& table = tables_.get(message.substr(schema.begin, name.end - schema.begin), [&] {
      return change::Table{.name = {unescape(schema.value), unescape(name.value)}};
    });
    if (!annotator_.annotate(table, lsn).wanted) return;
    if (shows_schemas_) {
      write(message);
    } else {
      write(std::string{message}.erase(schema.begin, name.begin - schema.begin));
    }
  }

  Op op_of(std::string_view message) const {
    const std::string_view word =
        find_member(message, format_1_ ? R"("kind":)" : R"("action":)").value;
    // Format 2 has the capital initial of format 1's word.
    const auto* const name = std::ranges::find_if(op_names, [&](std::string_view candidate) {
      return !word.empty() && candidate.starts_with(lower_case(word));
    });
    if (name == op_names.end()) throw Error{ErrorKind::undecodable, "unknown wal2json action"};
    return static_cast<Op>(name - op_names.begin());
  }

  void write(std::string_view message) {
    if (begun_) {
      out_.write({separator_, message, joins_chunks_});
      return;
    }
    begun_ = true;
    if (shows_brackets_) out_.write({.bytes = head_, .unfinished = joins_chunks_});
    // In format 1 the element may begin with a comma, which a first element must not.
    std::string first{message};
    if (const auto start = first.find_first_not_of('\t'); start != npos && first[start] == ',') {
      first.erase(start, 1);
    }
    out_.write({separator_, first, joins_chunks_});
  }

  change::Annotator& annotator_;
  RecordWriter& out_;
  Role (*role_of_)(std::string_view);
  bool format_1_;
  bool joins_chunks_;
  bool shows_brackets_;
  bool shows_schemas_;
  std::string_view separator_;

  NameCache<change::Table> tables_;
  std::string head_;
  bool begun_ = false;
  bool empty_ = true;
};

}  // namespace

Options options_for_filtering(Options given) {
  const Settings settings = Settings::parse_leniently(given);
  if (!settings.schemas) given.push_back({"include-schemas", "1"});
  if (settings.has_one_line_a_transaction()) given.push_back({"write-in-chunks", "1"});
  if (settings.version != 1 && !settings.transaction) given.push_back({"include-transaction", "1"});
  return given;
}

std::unique_ptr<MessageHandler> make_raw_filter(const Options& given, change::Annotator& annotator,
                                                RecordWriter& out) {
  return std::make_unique<RawFilter>(
      Settings::parse_leniently(given),
      boundaries_under(Settings::parse_leniently(options_for_filtering(given))), annotator, out);
}

}  // namespace walcat::plugin::wal2json
