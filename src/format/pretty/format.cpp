#include "walcat/format/pretty/format.hpp"

#include <array>
#include <ctime>

#include <fmt/chrono.h>

#include "walcat/format/pretty/column_changes.hpp"
#include "walcat/format/pretty/fields.hpp"

namespace walcat::format::pretty {
namespace {

using change::Op;

// Below this width, a line does without the milliseconds and the schema "public".
constexpr std::size_t narrow_below = 72;
constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max() / 2;

std::tm local_time(std::chrono::system_clock::time_point time) {
  return fmt::localtime(std::chrono::system_clock::to_time_t(time));
}

std::string date_of(std::chrono::system_clock::time_point time) {
  return fmt::format("{:%F}", local_time(time));
}

struct Label {
  std::string_view text;
  Style style;
};

Label label_of(Op op) {
  constexpr std::array styles{Style::green, Style::yellow, Style::red, Style::magenta, Style::cyan};
  return {name_of(op), styles.at(static_cast<std::size_t>(op))};
}

/// The first line of a transaction has the time of its commit, and the others a bar in its place.
class PrettyFormatter final : public change::Formatter {
 public:
  PrettyFormatter(const Settings& settings, const change::Context& context, RecordWriter& out)
      : display_(settings.display), out_(out), column_changes_(context, settings.hides_columns) {}

  void begin(const change::Transaction& transaction) override {
    measure();
    time_ = transaction.time;
    has_existing_rows_ = transaction.has_existing_rows();
    is_first_line_ = true;
  }

  void change(const change::Change& change) override {
    if (has_existing_rows_) {
      write_in_transaction(body({"read  ", Style::blue}, change.table, details_of(change)));
      return;
    }
    // One line for each, so that a narrow terminal hides none.
    for (Field& field : column_changes_.before(change))
      write_in_transaction(body({"alter ", Style::magenta}, change.table, {{std::move(field)}}));
    write_in_transaction(body(label_of(change.op), change.table, details_of(change)));
  }

  void message(const change::Message& message) override {
    if (!message.transactional) measure();
    const std::string line = body(label_of(Op::message), nullptr, details_of(message));
    if (message.transactional) {
      write_in_transaction(line);
    } else {
      out_.write({time_column(std::nullopt), line});
    }
  }

  void commit(const change::Transaction& transaction) override {
    if (!time_ && !is_first_line_)
      out_.release({.bytes = time_column(transaction.time), .unfinished = true});
  }

 private:
  void measure() {
    const std::size_t columns = display_.columns ? display_.columns() : 0;
    // Some terminals wrap as soon as the last column is written.
    columns_ = columns == 0 ? unlimited : columns - 1;
  }

  bool is_narrow() const { return columns_ < narrow_below; }
  std::size_t time_columns() const { return std::min<std::size_t>(is_narrow() ? 8 : 12, columns_); }

  std::string in_time_column(std::string_view text) const {
    Line line{time_columns(), display_.has_colour};
    line.add(fmt::format("{:>{}}", text, time_columns()), Style::faint);
    return line.text();
  }

  /// With a line before it if the day is another than the last.
  std::string time_column(std::optional<change::Time> time) {
    if (!time) return in_time_column("-");
    std::string clock = fmt::format("{:%T}", local_time(*time));
    if (!is_narrow())
      clock +=
          fmt::format(".{:03}", time->time_since_epoch() / std::chrono::milliseconds{1} % 1000);
    const bool is_new_day = std::exchange(date_, date_of(*time)) != date_of(*time);
    return (is_new_day ? date_ + '\n' : "") + in_time_column(clock);
  }

  /// A long name has to leave room for the key and for a change.
  SafeText name_for(const change::QualifiedName& table, const Details& details,
                    std::size_t room) const {
    constexpr std::size_t least = 16;
    const std::size_t spare = room - std::min(room, columns_for_gist(details.fields));
    const std::size_t most = details.fields.empty() ? room : std::min(room * 2 / 3, spare);
    const SafeText name = SafeText::identifier(table.name);
    SafeText qualified = SafeText::identifier(table.schema);
    (qualified += SafeText{"."}) += name;
    const bool is_short = table.schema == "public" && (is_narrow() || qualified.columns() > most);
    return (is_short ? name : qualified).shortened(std::max(most, least));
  }

  /// All but the time column.
  std::string body(const Label& label, const change::Table* table, const Details& details) const {
    Line line{columns_ - time_columns(), display_.has_colour};
    line.add("  ");
    line.add(label.text, label.style);
    if (table != nullptr) {
      line.add("  ");
      line.add(name_for(table->name, details, line.room()), Style::bold);
    }
    line.add(details.fields);
    line.add_remark(details.remark);
    return line.text();
  }

  void write_in_transaction(std::string_view line) {
    if (!std::exchange(is_first_line_, false)) {
      out_.write({in_time_column("│"), line});
    } else if (time_) {
      out_.write({time_column(time_), line});
    } else {
      out_.hold("--watch or --format=pretty");  // The plugin tells the time only with the commit.
      out_.write({line});
    }
  }

  Display display_;
  RecordWriter& out_;
  ColumnChanges column_changes_;
  std::size_t columns_ = unlimited;
  std::string date_ = date_of(std::chrono::system_clock::now());
  std::optional<change::Time> time_;
  bool has_existing_rows_ = false;
  bool is_first_line_ = false;
};

OptionEffects pretty_effects(const plugin::Options& /*options*/) {
  return {.indivisible = true, .record_per_change = false};
}

change::TableNeeds pretty_needs(const Settings& /*settings*/) {
  return {.keys = true, .primary_keys = true, .type_names = true, .first_look = true};
}

}  // namespace

const Format& format() {
  static const Format instance{
      .name = "pretty",
      .abilities = {.has_rows = true, .is_repeatable = false, .shows_schema_changes = true},
      .needs_times = true,
      .names_partition_roots = true,
      .plugin_hint = "It decodes pgoutput and test_decoding. Create a slot of either.",
      .effects_of = pretty_effects,
      .needs = pretty_needs,
      .formatter = make_formatter<PrettyFormatter>};
  return instance;
}

}  // namespace walcat::format::pretty
