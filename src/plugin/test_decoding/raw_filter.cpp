#include "walcat/plugin/test_decoding/raw_filter.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "walcat/base/text.hpp"
#include "walcat/plugin/test_decoding/row_reader.hpp"
#include "walcat/plugin/test_decoding/syntax.hpp"

namespace walcat::plugin::test_decoding {
namespace {

class RawFilter final : public MessageHandler {
 public:
  RawFilter(change::Annotator& annotator, RecordWriter& out, bool shows_xids, const Server& server)
      : annotator_(annotator),
        out_(out),
        shows_xids_(shows_xids),
        server_version_(server.version),
        rows_(server.encoding) {}

  void take(Lsn lsn, std::string_view message) override {
    annotator_.poll();
    Scanner scanner{message};
    if (scanner.accept("table ")) {
      change(lsn, message, scanner);
    } else if (scanner.accept("BEGIN")) {
      annotator_.begin(parse_number<change::Xid>(trim(scanner.rest())).value_or(0), {});
      unwritten_begin_ = shows_xids_ ? message : "BEGIN";
    } else if (scanner.accept("COMMIT")) {
      annotator_.commit();
      const std::string_view rest = scanner.rest();
      const std::string_view time = rest.substr(std::min(rest.find(" (at "), rest.size()));
      if (unwritten_begin_.empty()) out_.write({"COMMIT", shows_xids_ ? rest : time});
      unwritten_begin_.clear();
    } else if (annotator_.wants(change::Op::message)) {
      write(message);
    }
  }

 private:
  void change(Lsn lsn, std::string_view message, Scanner& scanner) {
    read_head(scanner, head_);
    if (!annotator_.wants(head_.op)) return;
    rows_.trim();
    const auto removed = std::erase_if(head_.tables, [&](std::string_view spelling) {
      RowReader::KnownTable& known = rows_.find(spelling);
      if (is_rewrite(known.table().name, server_version_)) return true;
      if (head_.op != change::Op::truncate && annotator_.needs_columns(known.described))
        rows_.read(scanner, head_.op, known);
      return !annotator_.annotate(known.described, lsn).is_wanted;
    });
    if (removed == 0) {
      write(message);
    } else if (!head_.tables.empty()) {
      write(fmt::format("table {}: TRUNCATE:{}", fmt::join(head_.tables, ", "), scanner.rest()));
    }
  }

  void write(std::string_view message) {
    if (!unwritten_begin_.empty()) out_.write({unwritten_begin_});
    unwritten_begin_.clear();
    out_.write({message});
  }

  change::Annotator& annotator_;
  RecordWriter& out_;
  bool shows_xids_;
  int server_version_;
  RowReader rows_;
  Head head_;
  std::string unwritten_begin_;
};

}  // namespace

std::unique_ptr<MessageHandler> make_raw_filter(change::Annotator& annotator, RecordWriter& out,
                                                bool shows_xids, const Server& server) {
  return std::make_unique<RawFilter>(annotator, out, shows_xids, server);
}

}  // namespace walcat::plugin::test_decoding
