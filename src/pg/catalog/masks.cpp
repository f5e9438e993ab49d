#include "walcat/pg/catalog/masks.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include <fmt/format.h>

#include "walcat/change/column_filter.hpp"

namespace walcat::pg {
namespace {

using catalog::Oid;

// A row for each rule on a column: a unique index (n if it allows only one NULL), a check or a
// foreign key. The columns of an index's expressions are found in its pg_node_tree.
constexpr const char* rules_query = R"(
  SELECT CASE to_jsonb(i) ->> 'indnullsnotdistinct' WHEN 'true' THEN 'n' ELSE 'u' END AS kind,
         indrelid AS oid, number, (SELECT relname FROM pg_class WHERE oid = indexrelid) AS name,
         NULL AS expression, 0::oid AS other_oid, 0 AS other_number
  FROM pg_index i, LATERAL (
    SELECT indkey[place] FROM generate_subscripts(indclass, 1) place UNION
    SELECT found[1]::int2 FROM regexp_matches(indexprs::text, ':varattno (\d+) ', 'g') found) used (number)
  WHERE indrelid = ANY ({0}) AND (indisunique OR indisexclusion)
  UNION ALL
  SELECT 'c', conrelid, conkey[1], conname, pg_get_expr(conbin, conrelid), 0, 0 FROM pg_constraint
  WHERE conrelid = ANY ({0}) AND contype = 'c' AND cardinality(conkey) = 1
  UNION ALL
  SELECT 'f', conrelid, number, conname, NULL, confrelid, other
  FROM pg_constraint, unnest(conkey, confkey) pair (number, other)
  WHERE contype = 'f' AND (conrelid = ANY ({0}) OR confrelid = ANY ({0})))";

std::string primary_message(const Result& result, const Connection& connection) {
  if (result.sqlstate().empty()) throw connection.loss("try a mask");
  return connection.server_encoding().to_utf8(result.error_field(PG_DIAG_MESSAGE_PRIMARY));
}

class MaskExamination {
 public:
  MaskExamination(Connection& connection, const Survey& survey)
      : connection_(connection), survey_(survey), encoding_(connection.server_encoding()) {}

  Findings run() && {
    for (const catalog::Relation* table : survey_.tables()) {
      if (is_in_output(*table)) fit_masks(*table);
    }
    std::set<Oid> tables;
    for (const auto& [place, column] : shown_) {
      if (column.mask) tables.insert(place.first);
    }
    const Result rules = connection_.query(
        fmt::format(rules_query, fmt::format("'{{{}}}'::oid[]", fmt::join(tables, ","))),
        "read the constraints");
    for (int row = 0; row < rules.rows(); ++row) examine_rule(rules, row);
    return std::move(findings_);
  }

 private:
  struct Shown {
    const catalog::Relation* table = nullptr;
    const catalog::Column* column = nullptr;
    /// Null without one.
    std::shared_ptr<const change::ColumnMask> mask;
  };

  bool is_in_output(const catalog::Relation& table) const {
    return survey_.is_wanted(table) &&
           (survey_.publications().empty() || !survey_.senders(table).empty());
  }

  void fit_masks(const catalog::Relation& table) {
    const change::FilterSettings& filter = survey_.filter();
    const change::Lineage lineage = survey_.lineage(table);
    const auto senders = survey_.senders(table);
    for (const catalog::Column& column : table.live_columns()) {
      const auto sends = [&](const catalog::Publication* one) { return one->sends(table, column); };
      if (lineage.hides(filter, column) ||
          (!senders.empty() && std::ranges::none_of(senders, sends)))
        continue;
      Shown shown{&table, &column};
      if (const change::Mask* const mask = lineage.mask_of(filter, column)) {
        shown.mask = std::make_shared<change::ColumnMask>(
            *mask, filter.mask_key,
            change::ColumnMask::Column{&type_of(column), column.type_modifier, column.not_null},
            survey_.catalog(),
            std::bind_front(spell, std::ref(connection_), value::Styles::portable));
        if (!shown.mask->misfit().empty()) {
          find(shown, shown.mask->misfit());
          continue;
        }
        if (type_of(column).base) try_samples(shown, "true", "its domain");
      }
      shown_[{table.oid, column.number}] = std::move(shown);
    }
  }

  void examine_rule(const Result& rules, int row) {
    const auto column_at = [&](const char* table, const char* number) -> const Shown* {
      const auto found = shown_.find(
          {rules.oid(table, row), rules.number<catalog::ColumnNumber>(number, row).value_or(0)});
      return found != shown_.end() ? &found->second : nullptr;
    };
    const Shown* const own = column_at("oid", "number");
    const std::string kind = rules.value("kind", row);
    const std::string name = '"' + encoding_.to_utf8(rules.value("name", row)) + '"';
    if (own == nullptr) return;
    if (const Shown* const other = column_at("other_oid", "other_number")) {
      compare_partners(*own, *other, name);
    } else if (own->mask && kind == "c") {
      try_samples(*own, rules.value("expression", row), "constraint " + name);
    } else if (own->mask && (kind == "n" || (kind == "u" && own->mask->how() != "null")) &&
               !own->mask->collision().empty()) {
      find(*own, fmt::format("it is in unique index {}, and {}", name, own->mask->collision()));
    }
  }

  void compare_partners(const Shown& own, const Shown& other, const std::string& key) {
    const auto id_of = [](const Shown& one) { return one.mask ? one.mask->id() : 0; };
    if (id_of(own) == id_of(other) || (own.mask && own.mask->how() == "null")) return;
    const auto [masked, partner] = own.mask ? std::tie(own, other) : std::tie(other, own);
    find(masked,
         fmt::format("foreign key {} joins it with {}, which is not masked in the same way", key,
                     subject_of(partner)),
         "Give both columns the same mask, or the one would reveal the other, and joins would "
         "fail.");
  }

  /// A keyed mask can give any value of its form, so a few results stand for all.
  void try_samples(const Shown& shown, const std::string& condition, const std::string& rule) {
    std::vector<std::string> rows;
    for (const char* value : {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12"}) {
      std::string buffer;
      const auto result = shown.mask->apply(value, buffer);
      rows.push_back(fmt::format("({}::{})",
                                 result ? connection_.quote(std::string{result->bytes}) : "NULL",
                                 encoding_.from_utf8(type_of(*shown.column).with_modifier)));
    }
    const Result result = connection_.execute(fmt::format(
        "SELECT bool_or(NOT ({0})) AS fails, count({1}) FROM (VALUES {2}) samples ({1})", condition,
        enquote(shown.column->name_bytes, '"'), fmt::join(rows, ", ")));
    if (result.succeeded() ? !result.is_true("fails") : result.is_invalid_query()) return;
    find(shown, fmt::format("{} refuses its results{}", rule,
                            result.succeeded() ? "" : ": " + primary_message(result, connection_)));
  }

  const catalog::DataType& type_of(const catalog::Column& column) const {
    return *survey_.catalog().type(column.type, column.type_modifier);
  }

  static std::string subject_of(const Shown& shown) {
    return fmt::format("column \"{}\" of table {}", shown.column->name, quoted(shown.table->name));
  }

  void find(const Shown& shown, std::string_view why, const char* hint = nullptr) {
    const Error error = misfit_error(*shown.mask, subject_of(shown), why);
    findings_.push_back(
        {Finding::Level::critical, "mask", error.what(), hint != nullptr ? hint : error.hint()});
  }

  Connection& connection_;
  const Survey& survey_;
  Encoding encoding_;
  std::map<std::pair<Oid, catalog::ColumnNumber>, Shown> shown_;
  Findings findings_;
};

}  // namespace

change::Spelling spell(Connection& connection, value::Styles styles, const std::string& constant,
                       const std::string& type) {
  const Encoding encoding = connection.server_encoding();
  const std::string bytes = encoding.from_utf8(constant);
  const Result result = connection.execute(
      fmt::format("{}; SELECT format('%s', {}::{}) AS value", set_styles(styles, /*local=*/true),
                  connection.quote(bytes), encoding.from_utf8(type)));
  if (result.succeeded()) return {encoding.to_utf8(result.value("value")), result.value("value")};
  // The role may not use the type's schema, or the type has been dropped since the change.
  if (result.is_invalid_query()) return {constant, bytes};
  return {.error = primary_message(result, connection)};
}

change::Speller make_speller(std::function<Connection()> connect, value::Styles styles) {
  using Known = std::map<std::pair<std::string, std::string>, change::Spelling>;
  return [connect = std::move(connect), styles, known = std::make_shared<Known>()](
             const std::string& constant, const std::string& type) {
    if (!known->contains({constant, type})) {
      Connection connection = connect();
      connection.use_server_encoding();
      known->emplace(std::pair{constant, type}, spell(connection, styles, constant, type));
    }
    return known->at({constant, type});
  };
}

Findings examine_masks(Connection& connection, const Survey& survey) {
  if (survey.filter().masks.empty()) return {};
  Findings findings = find_unmatched_masks(survey);
  std::ranges::move(MaskExamination{connection, survey}.run(), std::back_inserter(findings));
  return findings;
}

}  // namespace walcat::pg
