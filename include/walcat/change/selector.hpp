#pragma once

#include <functional>
#include <utility>

#include "walcat/change/annotator.hpp"
#include "walcat/change/change.hpp"
#include "walcat/change/masker.hpp"
#include "walcat/change/observer.hpp"

namespace walcat::change {

/// Numbers the changes of each transaction, and passes on those that the filter wants, without
/// the columns that it hides and with its masks applied.
class Selector final : public Listener {
 public:
  Selector(Annotator& annotator, Formatter& formatter)
      : annotator_(annotator), formatter_(formatter) {}

  /// A null observer removes the current one.
  void set_observer(Observer* observer) { observer_ = observer; }
  /// The interceptor, if not null, sees each logical message, and returns true to keep the message
  /// out of the output.
  void set_interceptor(std::function<bool(const Message&)> interceptor) {
    interceptor_ = std::move(interceptor);
  }

  void begin(const Transaction& transaction) override;
  void origin(std::string_view name) override { transaction_.origin = name; }
  const Table& table_for(Op op, Lsn lsn, Described& described, const Table* partition) override;
  void change(Change change) override;
  void truncate(std::span<const Table* const> tables, Change change) override;
  void message(Message message) override;
  void notice(Notice notice);
  void describe(const Table& table);
  void commit_time(Time time) override { transaction_.time = time; }
  void commit(Lsn end) override;
  DroppedTables find_dropped(std::span<const Oid> tables) override {
    return annotator_.find_dropped(tables);
  }

 private:
  void announce();

  Annotator& annotator_;
  Formatter& formatter_;
  Observer* observer_ = nullptr;
  std::function<bool(const Message&)> interceptor_;
  Masker masker_;
  Transaction transaction_;
  std::uint64_t changes_ = 0;
  bool announced_ = false;
};

}  // namespace walcat::change
