#include "walcat/target/postgresql/examination.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "walcat/target/postgresql/admission.hpp"
#include "walcat/target/postgresql/ddl.hpp"
#include "walcat/target/postgresql/prerequisites.hpp"
#include "walcat/target/writer.hpp"

namespace walcat::target::postgresql {
namespace {

// An extension's objects do not count, nor does a sequence that a column uses.
constexpr const char* other_objects_query = R"(
SELECT string_agg(format('%s (%s)', kind, count), ', ' ORDER BY kind) AS others FROM (
  SELECT kind, count(*) FROM (
    SELECT CASE relkind WHEN 'S' THEN 'other sequences' ELSE 'views' END, tableoid, oid, relnamespace
    FROM pg_class c WHERE relpersistence <> 't' AND (relkind IN ('v', 'm') OR relkind = 'S' AND NOT EXISTS (
      SELECT FROM pg_depend WHERE (refclassid, refobjid) = (c.tableoid, c.oid)
        AND classid = 'pg_attrdef'::regclass))
    UNION ALL SELECT 'functions', tableoid, oid, pronamespace FROM pg_proc) o (kind, class, oid, schema)
  WHERE oid >= 16384 AND NOT EXISTS (
    SELECT FROM pg_depend WHERE (classid, objid) = (class, o.oid) AND deptype IN ('e', 'i'))
    AND schema IS DISTINCT FROM to_regnamespace('walcat')
  GROUP BY kind) counted)";

class Examiner {
 public:
  Examiner(Session& session, Store& store, SourceConnection& source)
      : session_(session), store_(store), source_(source), layouts_(session) {}

  Examination examine(Database::Tables tables, bool replaces_rows) && {
    const Database::Contents contents = store_.read();
    result_.has_position = contents.stored.has_value();
    if (!store_.is_installed()) result_.script = store_.installation() + ";\n";
    for (const Definition* table : tables) layouts_.expect(table->name);
    for (const Definition* table : tables) sort(*table, contents.records);
    std::vector<const Definition*> copied = absent_;
    copied.insert(copied.end(), prepared_.begin(), prepared_.end());
    blueprints_ = read_blueprints(source_, copied);
    examine_prerequisites();
    for (const Definition* table : absent_) plan_new(*table);
    if (!absent_.empty()) name_the_rest();
    for (const auto& [name, admission] :
         admit(session_, store_, layouts_, prepared_, replaces_rows)) {
      find(admission.findings);
      if (admission.has_rows) comment(fmt::format("The rows of {} are replaced.", quoted(name)));
    }
    for (const Definition* table : prepared_) plan_prepared(*table);
    // This comes last, because a failure ends the transaction.
    if (const std::string table = find_triggers(session_, present_); !table.empty())
      find(silence_triggers(session_, table));
    return std::move(result_);
  }

 private:
  void find(const pg::Findings& findings) {
    result_.findings.insert(result_.findings.end(), findings.begin(), findings.end());
  }

  void add(const Statements& statements) {
    for (const Statement& statement : statements) result_.script += statement.ways.front() + ";\n";
  }

  void comment(const std::string& text) {
    result_.script += fmt::format("-- {}\n", printable(text));
  }

  void sort(const Definition& table, const TableRecords& records) {
    const Layout* const layout = layouts_.find(table.name);
    const TableRecord* record = records.find(table.name);
    if (layout != nullptr && (layout->kind == 'r' || layout->kind == 'p'))
      present_.insert(layout->oid);
    if (layout == nullptr && record == nullptr) record = records.find(table.oid);
    if (record == nullptr) {
      (layout == nullptr ? absent_ : prepared_).push_back(&table);
      return;
    }
    find(find_due_copy(table.name, *record, layouts_.find(record->table->name) == nullptr));
  }

  void examine_prerequisites() {
    Provision provision = plan_provision(session_, blueprints_.prerequisites);
    if (!store_.is_installed())
      provision.grants.merge(plan_provision(session_, {schema_prerequisite(own_schema)}).grants);
    find(provision.obstacles);
    add(provision.creations);
    for (const std::string& label : provision.labels) result_.script += label + ";\n";
    add(provision.new_fields);
    std::set<std::string> schemas{own_schema};
    for (const Definition* table : absent_) schemas.insert(table->name.schema);
    for (const auto& [schema, grant] : provision.grants) {
      if (!schemas.contains(schema)) continue;
      find({{pg::Finding::Level::critical, "target",
             fmt::format("the target's role may not create tables in schema \"{}\"",
                         printable(schema)),
             printable("Run there: " + grant)}});
    }
  }

  void plan_new(const Definition& table) {
    const Details& details = blueprints_.tables.at(table.oid);
    const Alteration plan = plan_creation(table);
    add({creation(table, details)});
    add(completion(plan.altered, plan.complete, details, created_layout(table, details)));
    if (!details.left_out.empty())
      comment(fmt::format("Left to pg_dump: {}.", fmt::join(details.left_out, ", ")));
  }

  void name_the_rest() {
    const Rows rows = source_.query(other_objects_query, "count the views and functions");
    if (rows.text("others").empty()) return;
    find({{pg::Finding::Level::advice, "target",
           "walcat does not create the source's " + rows.text("others"),
           "If the target needs them, prepare it with pg_dump --schema-only."}});
  }

  void plan_prepared(const Definition& table) {
    const Layout& layout = *layouts_.find(table.name);
    for (const Column& column : table.columns) {
      if (layout.column(column.name) == nullptr && !column.is_generated)
        add({addition(column, blueprints_.tables.at(table.oid), layout, Loss::none)});
    }
    comment(fmt::format("The rows of {} go into the table that is there.", quoted(table.name)));
  }

  Session& session_;
  Store& store_;
  SourceConnection& source_;
  Layouts layouts_;
  // The tables of which the feed has no record.
  std::vector<const Definition*> absent_;
  std::vector<const Definition*> prepared_;
  /// The target's OIDs of all tables that it has.
  std::set<Oid> present_;
  Blueprints blueprints_;
  Examination result_;
};

}  // namespace

Examination examine_target(Session& session, Store& store, SourceConnection& source,
                           Database::Tables tables, bool replaces_rows) {
  session.begin();
  Examination examination = Examiner{session, store, source}.examine(tables, replaces_rows);
  session.query("ROLLBACK");
  return examination;
}

}  // namespace walcat::target::postgresql
