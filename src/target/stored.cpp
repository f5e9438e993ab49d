#include "walcat/target/stored.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "walcat/base/stored_json.hpp"

namespace walcat::target {

Database::Contents decode_contents(const StoredTexts& texts, const std::string& slot) {
  require_known_format("the target's schema \"walcat\"", texts.version, store_version);
  Database::Contents contents;
  try {
    const auto point = decode_resume_point(parse_stored_json(texts.point));
    if (!point) throw Error{ErrorKind::refused, "the position in walcat.feeds is damaged"};
    SourceStates& states = contents.stored.emplace(sink::Stored{*point}).states;
    for (const auto& [name, state] : texts.states)
      parse_stored_json(state).get_to(states[parse_stored_json(name)]);
    for (const std::string& text : texts.records) {
      const TableRecord record = decode_record(text);
      contents.records.set(record.table->name, record);
    }
  } catch (const nlohmann::json::exception& error) {
    throw Error{ErrorKind::refused,
                fmt::format("what the target stores for slot \"{}\" is damaged: {}", slot,
                            printable(error.what())),
                "Begin again under another slot's name, with --replace-rows."};
  }
  contents.records.settle();
  return contents;
}

pg::Findings find_prior_claims(const Name& table, const std::optional<Owner>& owner, bool has_rows,
                               bool replaces_rows) {
  if (owner && (owner->is_running || !replaces_rows)) {
    return {{pg::Finding::Level::critical, "target",
             fmt::format("in the target, table {} is written from slot \"{}\"", quoted(table),
                         printable(owner->slot)),
             "Leave it out with --exclude-table, or stop that feed and add --replace-rows."}};
  }
  if (!has_rows || replaces_rows) return {};
  return {{pg::Finding::Level::critical, "target",
           fmt::format("in the target, table {} has rows that walcat did not write", quoted(table)),
           "Add --replace-rows to replace them with the source's, or leave the table out with "
           "--exclude-table."}};
}

pg::Findings find_due_copy(const Name& table, const TableRecord& record, bool is_lost) {
  if (record.state != TableRecord::State::stale && !is_lost) return {};
  return {{pg::Finding::Level::warning, "target",
           fmt::format("the target's copy of table {} is {}", quoted(table),
                       is_lost ? "gone" : "stale: " + printable(record.reason)),
           "The feed copies it again while it runs."}};
}

Error own_values_error(const Name& table) {
  return {ErrorKind::refused,
          fmt::format("the source has changed what identifies the rows of table {}, so a new copy "
                      "cannot keep the values of the target's own columns",
                      quoted(table)),
          "Save those values elsewhere, and add --replace-rows."};
}

Error taken_name_error(const Name& table, const std::string& column) {
  return {ErrorKind::refused,
          fmt::format("the source has added column \"{}\" to table {}, where the target has values "
                      "of its own under that name",
                      printable(column), quoted(table)),
          "Rename the target's column, or add --replace-rows to overwrite its values."};
}

}  // namespace walcat::target
