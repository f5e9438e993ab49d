#include "walcat/plugin/pgoutput/reassembler.hpp"

#include <deque>
#include <map>

#include "walcat/base/log.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/units.hpp"
#include "walcat/plugin/pgoutput/fields.hpp"
#include "walcat/plugin/spool.hpp"

namespace walcat::plugin::pgoutput {
namespace {

using catalog::Xid;

/// Relation and Type messages have no LSN.
bool is_description(char kind) { return kind == 'R' || kind == 'Y'; }

void note_table(Fields relation, catalog::Streamed& streamed) {
  relation.number<catalog::Oid>();
  streamed.schemas.insert(relation.name().schema);
  relation.letter();  // The replica identity.
  for (auto columns = relation.number<std::uint16_t>(); columns > 0; --columns) {
    relation.letter();  // Flags.
    relation.string();
    streamed.types.insert(relation.number<catalog::Oid>());
    relation.number<std::uint32_t>();  // The type's modifier.
  }
}

/// The server describes a table to each open transaction apart, and afterwards relies on the
/// description that it has sent last. A transaction's own may be older than that.
class LatestDescriptions {
 public:
  /// Numbers the descriptions as they arrive.
  std::uint64_t count() { return ++count_; }

  /// For a description that is passed on.
  void note(std::uint64_t number, std::string_view message) {
    Latest& latest = by_subject_[std::string{message.substr(0, 1 + sizeof(catalog::Oid))}];
    if (number > latest.number) latest = {number, std::string{message}};
    if (message != latest.message) overridden_[latest.number] = latest.message;
    if (message == latest.message) overridden_.erase(latest.number);
  }

  /// The latest ones that older ones have followed.
  std::map<std::uint64_t, std::string> take_overridden() {
    std::erase_if(overridden_, [&](const auto& one) {
      return by_subject_.at(one.second.substr(0, 1 + sizeof(catalog::Oid))).number != one.first;
    });
    return std::exchange(overridden_, {});
  }

  void clear() { by_subject_.clear(); }

 private:
  struct Latest {
    std::uint64_t number = 0;
    std::string message;
  };

  std::uint64_t count_ = 0;
  /// By a message's kind and OID.
  std::map<std::string, Latest> by_subject_;
  std::map<std::uint64_t, std::string> overridden_;
};

class SpoolingReassembler final : public Reassembler {
 public:
  SpoolingReassembler(int server_version, std::uint64_t room, Audit& audit)
      : begins_with_first_change_(server_version >= since::skipped_empty_transactions),
        room_(room),
        audit_(audit) {}

  bool is_in_use() const override { return !open_.empty() || committed_; }
  bool is_in_block() const override { return block_ != nullptr; }

  std::optional<Watch> awaited() const override {
    return is_asking_ ? std::optional{audit_.watch()} : std::nullopt;
  }

  bool take(Lsn lsn, std::string_view message) override {
    Fields fields{message};
    const char kind = fields.letter();
    if (block_ != nullptr) {
      add_to_block(*block_, lsn, kind, fields);
    } else if (kind == 'S') {
      start_block(fields);
    } else if (kind == 'A') {
      abort(fields);
    } else if (kind == 'c') {
      commit(lsn, fields);
    } else {
      if (is_description(kind) && !open_.empty())
        descriptions_.note(descriptions_.count(), message);
      return false;
    }
    return true;
  }

  std::optional<Message> next() override {
    if (!committed_ || (is_asking_ && !audit_.has_passed())) return std::nullopt;
    Transaction& transaction = *committed_;
    if (std::exchange(is_asking_, false)) {
      log::debug("transaction {} was streamed while it was open: {}", transaction.streamed.xid,
                 readable_size(transaction.spool.size()));
    }
    if (made_.empty() && !has_ended_) {
      if (const auto entry = transaction.spool.next()) {
        if (!is_description(entry->message.front()))
          return Message{Lsn{entry->place}, entry->message};
        descriptions_.note(entry->place, entry->message);
        return Message{.bytes = entry->message};
      }
      end();
    }
    if (made_.empty()) {
      forget(transaction);
      committed_.reset();
      return std::nullopt;
    }
    current_ = std::move(made_.front());
    made_.pop_front();
    return Message{current_.first, current_.second};
  }

 private:
  struct Transaction {
    catalog::Streamed streamed;
    Spool spool;
    bool has_rolled_back = false;
    /// The Origin message; empty if there is none.
    std::string origin;
  };

  void start_block(Fields& fields) {
    const auto xid = fields.number<Xid>();
    const bool is_first = fields.number<std::uint8_t>() != 0;
    fields.require_end();
    if (is_first == open_.contains(xid))
      throw Error{ErrorKind::cannot_reassemble,
                  "the server has streamed only a part of a transaction"};
    block_ = &open_[xid];
    block_->streamed.xid = xid;
  }

  void add_to_block(Transaction& transaction, Lsn lsn, char kind, Fields& fields) {
    if (kind == 'E') {
      transaction.spool.flush();
      block_ = nullptr;
      return;
    }
    if (kind == 'O') {
      transaction.origin = kind + std::string{fields.rest()};
      return;
    }
    // A message comes under the ID of the whole transaction.
    if (kind == 'M') {
      throw Error{ErrorKind::cannot_reassemble,
                  "the server does not tell whether a savepoint takes a logical message back"};
    }
    const auto xid = fields.number<Xid>();
    if (xid != transaction.streamed.xid) transaction.streamed.subtransactions.insert(xid);
    if (kind == 'R') note_table(fields, transaction.streamed);
    used_ -= transaction.spool.size();
    transaction.spool.add(is_description(kind) ? descriptions_.count() : lsn.value(), kind,
                          fields.rest());
    used_ += transaction.spool.size();
    if (used_ > room_) {
      throw Error{ErrorKind::cannot_reassemble,
                  fmt::format("the open transactions need more than --spool-size={}",
                              readable_size(room_))};
    }
  }

  void abort(Fields& fields) {
    const auto xid = fields.number<Xid>();
    const auto subxid = fields.number<Xid>();
    fields.require_end();
    const auto found = open_.find(xid);
    if (found == open_.end()) return;  // Servers 18.0 to 18.6 abort what they have never sent.
    if (subxid == xid) {
      const auto node = open_.extract(found);
      forget(node.mapped());
    } else {
      found->second.has_rolled_back = true;
    }
  }

  void commit(Lsn lsn, Fields& fields) {
    const auto xid = fields.number<Xid>();
    const std::string_view body = fields.rest();
    auto node = open_.extract(xid);
    if (!node)
      throw Error{ErrorKind::cannot_reassemble,
                  "the server has committed what it has not streamed"};
    // With the rolled-back changes, the server may have dropped its note of another session's DDL.
    if (node.mapped().has_rolled_back)
      throw Error{ErrorKind::cannot_reassemble,
                  "a large transaction has rolled back to a savepoint"};
    Transaction& transaction = committed_.emplace(std::move(node.mapped()));
    commit_ = {lsn, 'C' + std::string{body}};
    audit_.ask(transaction.streamed);
    is_asking_ = true;
    const Lsn first = find_first_change(transaction);
    has_ended_ = !first && begins_with_first_change_;
    if (has_ended_) return;

    Fields of_commit{body};
    of_commit.letter();  // Flags.
    std::string begin = 'B' + std::string{of_commit.bytes(sizeof(Lsn))};
    of_commit.lsn();
    begin += of_commit.bytes(sizeof(std::uint64_t));  // The time.
    append_big_endian(begin, xid);
    // Only the last message of a write has its LSN.
    const Lsn place = begins_with_first_change_ ? first : Lsn{};
    made_.emplace_back(transaction.origin.empty() ? place : Lsn{}, std::move(begin));
    if (!transaction.origin.empty()) made_.emplace_back(place, transaction.origin);
  }

  /// 0/0 if there is none.
  static Lsn find_first_change(Transaction& transaction) {
    transaction.spool.rewind();
    auto entry = transaction.spool.next();
    while (entry && is_description(entry->message.front())) entry = transaction.spool.next();
    const Lsn first{entry ? entry->place : 0};
    transaction.spool.rewind();
    return first;
  }

  void end() {
    for (auto& [number, message] : descriptions_.take_overridden())
      made_.emplace_back(Lsn{}, std::move(message));
    made_.push_back(std::move(commit_));
    has_ended_ = true;
  }

  void forget(const Transaction& transaction) {
    used_ -= transaction.spool.size();
    if (open_.empty()) descriptions_.clear();
  }

  using Made = std::pair<Lsn, std::string>;

  /// Otherwise the Begin has an LSN that the stream does not tell, and comes even without a change.
  bool begins_with_first_change_;
  std::uint64_t room_;
  Audit& audit_;
  std::uint64_t used_ = 0;
  std::map<Xid, Transaction> open_;
  /// The transaction whose block has started, and not stopped.
  Transaction* block_ = nullptr;
  LatestDescriptions descriptions_;

  /// The transaction that is being passed on.
  std::optional<Transaction> committed_;
  bool is_asking_ = false;
  Made commit_;
  /// The messages that come before the spool's next one.
  std::deque<Made> made_;
  Made current_;
  /// The spool has nothing more to pass on.
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Reassembler> make_reassembler(int server_version, std::uint64_t room,
                                              Audit& audit) {
  return std::make_unique<SpoolingReassembler>(server_version, room, audit);
}

}  // namespace walcat::plugin::pgoutput
