#include "walcat/plugin/test_decoding/raw_filter.hpp"

#include <fmt/format.h>

#include "walcat/plugin/name_cache.hpp"
#include "walcat/plugin/test_decoding/syntax.hpp"

namespace walcat::plugin::test_decoding {
namespace {

class RawFilter final : public MessageHandler {
 public:
  RawFilter(change::Annotator& annotator, RecordWriter& out, int server_version)
      : annotator_(annotator), out_(out), server_version_(server_version) {}

  void take(Lsn lsn, std::string_view message) override {
    Scanner scanner{message};
    if (scanner.accept("table ")) {
      change(lsn, message, scanner);
    } else if (scanner.accept("BEGIN")) {
      unwritten_begin_ = message;
      empty_ = true;
    } else if (scanner.accept("COMMIT")) {
      if (empty_) annotator_.note_empty_transaction();
      if (unwritten_begin_.empty()) out_.write({message});
      unwritten_begin_.clear();
    } else if (annotator_.wants(change::Op::message)) {
      write(message);
    }
  }

 private:
  void change(Lsn lsn, std::string_view message, Scanner& scanner) {
    read_head(scanner, head_);
    empty_ = false;
    if (!annotator_.wants(head_.op)) return;
    tables_.trim();
    const auto removed = std::erase_if(head_.tables, [&](std::string_view spelling) {
      change::Table& table =
          tables_.get(spelling, [&] { return change::Table{.name = table_name(spelling)}; });
      return is_rewrite(table.name, server_version_) || !annotator_.annotate(table, lsn).wanted;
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
  int server_version_;
  NameCache<change::Table> tables_;
  Head head_;
  std::string unwritten_begin_;
  bool empty_ = true;
};

}  // namespace

std::unique_ptr<MessageHandler> make_raw_filter(change::Annotator& annotator, RecordWriter& out,
                                                int server_version) {
  return std::make_unique<RawFilter>(annotator, out, server_version);
}

}  // namespace walcat::plugin::test_decoding
