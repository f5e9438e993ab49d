#include "walcat/pg/replication/opengauss.hpp"

#include "walcat/base/text.hpp"
#include "walcat/plugin/plugin.hpp"

namespace walcat::pg::opengauss {
namespace {

// No WHERE, because an operator would depend on the search_path.
SlotLookup find_slot(Connection& connection, const std::string& name) {
  const Result rows = connection.query("SELECT * FROM pg_catalog.pg_replication_slots",
                                       "read pg_replication_slots");
  for (int row = 0; row < rows.rows(); ++row) {
    if (rows.value("slot_name", row) == name)
      return {{.plugin = rows.value("plugin", row), .confirmed = rows.lsn("confirmed_flush", row)}};
  }
  return {};
}

plugin::Options read_default_options(Connection& connection) {
  const Result row = connection.execute(
      "SELECT pg_catalog.current_setting('logical_decode_options_default') AS setting");
  // An older server lacks the setting.
  if (row.succeeded() || row.sqlstate() == sqlstate::undefined_object)
    return parse_default_options(row.value("setting"));
  throw Error{ErrorKind::server, row.error_message()};
}

}  // namespace

Catalog read_catalog(Connector& connector, const std::string& slot) {
  Catalog catalog;
  try {
    Connection connection = connector.ordinary();
    catalog.slot = find_slot(connection, slot);
    catalog.slot.server_start = connection
                                    .query("SELECT pg_catalog.pg_postmaster_start_time() AS time",
                                           "read the server's start time")
                                    .value("time");
    catalog.default_options = read_default_options(connection);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    catalog.failure = error;
    catalog.slot.server_start = "";
  }
  return catalog;
}

plugin::Options parse_default_options(std::string_view setting) {
  plugin::Options options;
  for (const std::string_view item : split(setting, ',')) {
    if (const auto equals = item.find('='); equals != std::string_view::npos) {
      options.push_back(
          {lower_case(trim(item.substr(0, equals))), std::string{trim(item.substr(equals + 1))}});
    }
  }
  return options;
}

void require_streamable(std::string_view plugin_name, const plugin::Options& given,
                        const plugin::Options& defaults) {
  if (plugin_name == plugin::name_for_publications) throw not_on_opengauss("plugin \"pgoutput\"");
  if (plugin::option_flag(given, "stream-changes").value_or(false)) {
    throw not_on_opengauss("option \"stream-changes\"",
                           "Leave it out. walcat has to know where transactions end.");
  }
  const auto chosen = plugin::option_value(given, "parallel-decode-num");
  const auto threads = chosen ? chosen : plugin::option_value(defaults, "parallel-decode-num");
  if (parse_number<int>(trim(threads.value_or("1"))) == 1) return;
  throw not_on_opengauss(
      chosen ? "a parallel-decode-num other than 1"
             : "the parallel-decode-num in the setting logical_decode_options_default",
      "With several threads, the server reports positions before it has sent their transactions, "
      "and confirming those could lose changes. Give -o parallel-decode-num=1 if the plugin knows "
      "that option, or else change the setting.");
}

}  // namespace walcat::pg::opengauss
