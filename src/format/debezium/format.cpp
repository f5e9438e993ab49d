#include "walcat/format/debezium/format.hpp"

#include <array>
#include <cassert>
#include <functional>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "walcat/format/debezium/layout.hpp"
#include "walcat/format/debezium/row_writer.hpp"
#include "walcat/format/debezium/schema.hpp"
#include "walcat/format/debezium/source_block.hpp"
#include "walcat/format/debezium/text.hpp"
#include "walcat/format/debezium/transaction_metadata.hpp"
#include "walcat/format/emitter.hpp"
#include "walcat/format/plans.hpp"

namespace walcat::format::debezium {
namespace {

using namespace std::string_view_literals;
using change::Op;

/// PostGIS's own table, which Debezium leaves out in any schema.
constexpr std::string_view ignored_table = "spatial_ref_sys";

/// A change's rows and keys as JSON. Making them can throw, so that comes before any writing.
struct Images {
  std::shared_ptr<Layout> layout;
  Lsn lsn;
  Image before;
  Image after;
  Image old_key;
  Image new_key;
  // Only for an update that changes the key.
  Image old_key_header;
  Image new_key_header;
  std::string large_row;
};

/// A topic that belongs to no table.
struct OwnTopic {
  Destination destination;
  std::string key_head;
  std::string value_head;
};

class DebeziumFormatter final : public change::Formatter {
 public:
  DebeziumFormatter(const Settings& settings, const change::Context& context, RecordWriter& out)
      : options_(Options::parse(settings.options)),
        backfills_(settings.backfills),
        context_(context),
        source_(options_, settings.database, context),
        out_(settings, out),
        messages_(own_topic("message", message_key_schema(), message_schema(options_))),
        transactions_(own_topic("transaction", transaction_key_schema(), transaction_schema())) {}

  void begin(const change::Transaction& transaction) override;
  void change(const change::Change& change) override;
  void message(const change::Message& message) override;
  void notice(const change::Notice& notice) override;
  void commit(const change::Transaction& transaction) override;

 private:
  OwnTopic own_topic(const std::string& name, const Schema& key, const Schema& value) const;
  const std::shared_ptr<Layout>& layout_of(const change::Table& table);
  /// Fills `images_`. Returns whether the change is an update that changes the key.
  bool make_images(const change::Change& change);
  void skip_truncate(const change::Change& change);

  /// `op` is Debezium's letter for the operation, and decides which images the record has.
  void write_change(const Images& images, char op, Header header = {});
  void write_record(const Images& images, char op, std::string_view mark, Header header);
  /// Writes the snapshot row in `held_`. `next` is the next row's layout, or null after the last.
  void release_snapshot_row(const Layout* next);
  void write_begin(Lsn lsn);
  void write_boundary(const std::string& key, const std::string& value);
  /// Ends `value_` and writes it. `key` is empty without a key, and `key_head` without a schema.
  Envelope write(const Destination& to, std::string_view key_head, std::string_view key,
                 Envelope envelope);

  Options options_;
  bool backfills_;
  change::Context context_;
  SourceBlock source_;
  Emitter out_;
  OwnTopic messages_;
  OwnTopic transactions_;

  /// message.key.columns is checked at the first table, because the catalog is empty until then.
  bool has_checked_patterns_ = false;
  Plans<std::shared_ptr<Layout>> layouts_;
  change::Transaction transaction_;
  std::optional<TransactionMetadata> metadata_;
  Images images_;
  /// A snapshot's row is held until the next row comes, because its "snapshot" field, here called
  /// its mark, tells whether it is the last of its table or of the snapshot.
  Images held_;
  std::string_view held_mark_;

  std::string key_;
  std::string value_;
  /// The first header is filled in only for a change of key. Debezium has a random runId for each
  /// start. Ours is fixed, so that a record repeats exactly.
  std::array<Header, 5> headers_{
      {{},
       {"__debezium.context.connectorLogicalName", options_.prefix},
       {"__debezium.context.taskId", "0"},
       {"__debezium.context.connectorName", "postgresql"},
       {"__debezium.context.runId", "00000000-0000-0000-0000-000000000000"}}};
};

OwnTopic DebeziumFormatter::own_topic(const std::string& name, const Schema& key,
                                      const Schema& value) const {
  return {.destination = {.topic = legal_topic(options_.prefix + '.' + name),
                          .schema = "_walcat",
                          .table = name + 's'},
          .key_head = options_.key_schemas ? key.head() : "",
          .value_head = options_.value_schemas ? value.head() : ""};
}

void DebeziumFormatter::begin(const change::Transaction& transaction) {
  transaction_ = transaction;
  source_.begin(transaction);
  held_.layout.reset();
  metadata_.reset();
  if (options_.transaction_metadata && transaction.xid)
    metadata_ = {*transaction.xid, source_.milliseconds()};
}

void DebeziumFormatter::change(const change::Change& change) {
  if (change.table->name.name == ignored_table) {
    context_.warnings.warn(fmt::format("the changes of table {} are left out, as in Debezium",
                                       quoted(change.table->name)));
    return;
  }
  if (change.op == Op::truncate && options_.skips('t')) {
    skip_truncate(change);
    return;
  }
  const bool changes_key = make_images(change);
  assert(!transaction_.has_existing_rows() || change.op == Op::insert);
  if (transaction_.is_snapshot) {
    release_snapshot_row(images_.layout.get());
    std::swap(held_, images_);
  } else if (transaction_.is_backfill) {
    write_record(images_, 'r', "incremental", {});
  } else if (changes_key) {
    write_change(images_, 'd', {"__debezium.newkey", images_.new_key_header.text});
    write_change(images_, 'c', {"__debezium.oldkey", images_.old_key_header.text});
  } else {
    write_change(images_, "cudt"sv.at(static_cast<std::size_t>(change.op)));
  }
}

const std::shared_ptr<Layout>& DebeziumFormatter::layout_of(const change::Table& table) {
  return layouts_.of(table, [&] {
    if (!has_checked_patterns_) check_key_patterns(options_, context_);
    has_checked_patterns_ = true;
    return std::make_shared<Layout>(table, options_, context_);
  });
}

bool DebeziumFormatter::make_images(const change::Change& change) {
  const change::Table& table = *change.table;
  const catalog::Moment moment{transaction_.commit_lsn, transaction_.xid.value_or(0)};
  if (const auto& layout = layout_of(table); images_.layout != layout) images_.layout = layout;
  if (backfills_ && change.op != Op::insert && !images_.layout->is_key_logged) {
    throw Error{
        ErrorKind::refused,
        fmt::format("the key of table {} is not in its replica identity, so its updates and "
                    "deletes do not identify their rows",
                    quoted(table.name)),
        "Name the identity's columns with --key, or run ALTER TABLE ... REPLICA IDENTITY FULL."};
  }
  images_.lsn = change.lsn;
  RowWriter writer{change, moment, *images_.layout, options_, context_};
  const bool may_change_key = change.old_row != nullptr && change.new_row != nullptr;
  if (may_change_key || out_.has_envelopes()) {
    writer.write_key(change.old_row, images_.old_key);
    writer.write_key(change.new_row, images_.new_key);
  }
  const bool changes_key = may_change_key && images_.old_key.text != images_.new_key.text;
  // An insert can lack large values too, if it stands for an update that has moved the row into a
  // publication's row filter.
  if (changes_key || change.op == Op::insert)
    writer.expect_unsent(backfills_ ? RowWriter::Unsent::backfill : RowWriter::Unsent::nowhere);
  writer.write_row(change.old_row, images_.before);
  writer.write_row(change.new_row, images_.after);
  if (out_.has_envelopes()) {
    const Image& key = change.new_row != nullptr ? images_.new_key : images_.old_key;
    images_.large_row = describe_large_row(change, key.text);
  }
  if (!changes_key) return false;

  writer.write_key(change.old_row, images_.old_key_header, Converter::Style::header);
  writer.write_key(change.new_row, images_.new_key_header, Converter::Style::header);
  return true;
}

void DebeziumFormatter::skip_truncate(const change::Change& change) {
  if (!options_.skipped) {
    context_.warnings.loss(
        fmt::format("table {} was truncated, which Debezium does not tell by default",
                    quoted(change.table->name)),
        "no record says so, unless you give -o skipped.operations=none");
  }
  write_begin(change.lsn);
}

void DebeziumFormatter::write_change(const Images& images, char op, Header header) {
  write_begin(images.lsn);
  if (!options_.skips(op)) write_record(images, op, {}, header);
}

void DebeziumFormatter::write_record(const Images& images, char op, std::string_view mark,
                                     Header header) {
  static const Image none;
  const Image& before = op == 'u' || op == 'd' ? images.before : none;
  const Image& after = op == 'd' ? none : images.after;
  const Image& key = op == 'd' ? images.old_key : images.new_key;
  const auto or_null = [](const Image& row) { return row.text.empty() ? "null"sv : row.text; };
  Layout& layout = *images.layout;

  std::string& out = value_.assign(
      options_.value_schemas ? layout.value_head(before.is_relaxed || after.is_relaxed) : ""sv);
  out.append(R"({"before":)"sv).append(or_null(before));
  out.append(R"(,"after":)"sv).append(or_null(after));
  source_.append(out, layout.source_names, images.lsn, mark);
  out += R"(,"transaction":)"sv;
  out += metadata_ ? metadata_->place(layout.destination.schema + '.' + layout.destination.table,
                                      images.lsn)
                   : "null";
  out.append(R"(,"op":")"sv).append({op, '"'}).append(source_.times()) += '}';

  const bool has_key_schema = options_.key_schemas && out_.has_envelopes();
  headers_.front() = header;
  const Envelope envelope =
      write(layout.destination, has_key_schema ? layout.key_head(key.is_relaxed) : ""sv, key.text,
            {.headers = std::span{headers_}.subspan(header.name.empty() ? 1 : 0),
             .lsn = transaction_.commit_lsn,
             .large_row = images.large_row});
  if (op == 'd' && options_.tombstones) out_.write_tombstone(envelope);
}

void DebeziumFormatter::release_snapshot_row(const Layout* next) {
  if (!held_.layout) {
    held_mark_ = "first";
    return;
  }
  const bool ends_table = next != nullptr && next->source_names != held_.layout->source_names;
  std::string_view mark = held_mark_;
  if (ends_table && mark != "first") mark = "last_in_data_collection";
  write_record(held_, 'r', next != nullptr ? mark : "last", {});
  held_mark_ = ends_table ? "first_in_data_collection" : "true";
}

void DebeziumFormatter::message(const change::Message& message) {
  message.transactional ? write_begin(message.lsn) : source_.pass_message(message.lsn);
  const std::string prefix = R"({"prefix":)" + quoted_text(message.prefix);
  std::string& out = value_.assign(messages_.value_head);
  out += fmt::format(R"({{"op":"m","ts_ms":{})", source_.milliseconds());
  source_.append(out, source_names_of("", ""), message.lsn, {});
  out += R"(,"transaction":)";
  out += metadata_ && message.transactional
             ? metadata_->place(messages_.destination.topic, message.lsn)
             : "null";
  out.append(R"(,"message":)").append(prefix).append(R"(,"content":)");
  Converter{options_, Converter::Style::json}.append_binary(out, message.content);
  out += "}}";
  write(messages_.destination, messages_.key_head, prefix + '}',
        {.lsn = message.transactional ? transaction_.commit_lsn : message.lsn});
}

// Debezium has no records for the backfill's notices. A stale table has been logged already.
void DebeziumFormatter::notice(const change::Notice& notice) {
  if (notice.kind != change::Notice::Kind::begin || !notice.replaces_rows) return;
  context_.warnings.warn(
      fmt::format("table {} is copied again, but no record can tell consumers to drop the rows "
                  "that it no longer has",
                  quoted(notice.table)));
}

void DebeziumFormatter::commit(const change::Transaction& transaction) {
  if (held_.layout) release_snapshot_row(nullptr);
  if (metadata_ && metadata_->has_begun)
    write_boundary(metadata_->key(transaction.end_lsn), metadata_->end(transaction.end_lsn));
  source_.commit(transaction);
}

void DebeziumFormatter::write_begin(Lsn lsn) {
  if (metadata_ && !std::exchange(metadata_->has_begun, true))
    write_boundary(metadata_->key(lsn), metadata_->begin(lsn));
}

void DebeziumFormatter::write_boundary(const std::string& key, const std::string& value) {
  value_.assign(transactions_.value_head) += value;
  write(transactions_.destination, transactions_.key_head, key, {.lsn = transaction_.commit_lsn});
}

Envelope DebeziumFormatter::write(const Destination& to, std::string_view key_head,
                                  std::string_view key, Envelope envelope) {
  if (options_.value_schemas) value_ += '}';
  if (!key.empty() && !key_head.empty()) key = key_.assign(key_head).append(key) += '}';
  envelope.schema = to.schema;
  envelope.table = to.table;
  envelope.topic = to.topic;
  envelope.key = key;
  envelope.ordered_by_key = !key.empty();
  out_.write(value_, envelope);
  release_room(value_);
  return envelope;
}

constexpr auto value_prefixes = std::to_array<std::string_view>(
    {R"({"schema":{)", R"({"before":)", R"({"op":"m")", R"({"status":")"});

constexpr auto loss_cures = std::to_array<std::string_view>(
    {"include.unknown.datatypes", "skipped.operations", "replace.null.with.default",
     "decimal.handling.mode", "interval.handling.mode", "time.precision.mode"});

OptionEffects debezium_effects(const plugin::Options& given) {
  const auto is_wanted = [](const std::string& /*schema*/, const std::string& name) {
    return name != ignored_table;
  };
  return {.wants_table = is_wanted,
          .topic_of = std::bind_front(table_topic, Options::parse(given).prefix)};
}

change::TableNeeds debezium_needs(const Settings& /*settings*/) {
  return {.keys = true,
          .primary_keys = true,
          .relation = true,
          .type_names = true,
          .defaults = true,
          .styles = value::Styles::standard};
}

}  // namespace

const Format& format() {
  static const Format instance{
      .name = "debezium",
      .abilities = {.has_rows = true, .backfills = true, .has_tombstones = true},
      .takes_options = true,
      .needs_descriptions = true,
      .splits_key_changes = true,
      .plugin_hint = "Create the slot with --publication=NAME.",
      .cures = loss_cures,
      .line_prefixes = value_prefixes,
      .backfill_lines = {.prefixes = value_prefixes, .near_end = R"(,"op":"r","ts_ms":)"},
      .styles = value::Styles::standard,
      .effects_of = debezium_effects,
      .needs = debezium_needs,
      .formatter = make_formatter<DebeziumFormatter>};
  return instance;
}

}  // namespace walcat::format::debezium
