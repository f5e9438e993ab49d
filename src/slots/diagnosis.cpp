#include "walcat/slots/diagnosis.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/base/units.hpp"
#include "walcat/pg/publication.hpp"
#include "walcat/pg/slot_list.hpp"

namespace walcat::slots {
namespace {

using enum Finding::Level;

constexpr const char* server_query = R"(
  SELECT current_setting('wal_level') AS wal_level, current_database() AS database,
         current_user AS role, current_setting('is_superuser') = 'on' AS superuser,
         current_setting('max_replication_slots') AS max_slots,
         current_setting('max_wal_senders') AS max_senders,
         (SELECT count(*) FROM pg_stat_replication) AS senders,
         current_setting('max_slot_wal_keep_size', true) AS keep_size,
         current_setting('hot_standby_feedback') AS feedback)";

std::string cure_of(ErrorKind kind, std::string subject = {}) {
  return advise(Error{kind, "", std::move(subject)}).hint;
}

class Examination {
 public:
  Examination(pg::Connector& connector, const CheckSettings& settings)
      : connector_(connector),
        settings_(settings),
        connection_(connector.ordinary()),
        list_(pg::list_slots(connection_)),
        server_(connection_.query(server_query, "read the server's settings")) {
    const auto found = std::ranges::find(list_.slots, settings.slot, &pg::Slot::name);
    if (found != list_.slots.end()) slot_ = &*found;
  }

  Diagnosis run() {
    check_server();
    const bool in_its_database = check_slot();
    check_retention();
    const bool sender_free = check_capacity();
    check_rights(sender_free);
    check_plugin();
    if (in_its_database) check_tables_unless_locked();
    return std::move(diagnosis_);
  }

 private:
  void find(Finding::Level level, std::string check, std::string message, std::string cure) {
    diagnosis_.findings.push_back({level, std::move(check), std::move(message), std::move(cure)});
  }

  bool is_streaming() const { return slot_ != nullptr && slot_->active(); }

  std::string plugin() const {
    if (slot_ != nullptr) return slot_->plugin;
    return settings_.plugin.value_or(settings_.publications.empty() ? "" : "pgoutput");
  }

  void check_server() {
    if (const std::string level = server_.value("wal_level"); level != "logical") {
      find(critical, "wal_level", fmt::format("wal_level is {}, not logical", level),
           cure_of(ErrorKind::wal_level));
    }
    if (list_.on_standby && connection_.server_version() < since::decoding_on_standbys) {
      find(critical, "standby", "a standby before version 16 cannot decode changes",
           "Stream from the primary.");
    } else if (list_.on_standby && server_.value("feedback") != "on") {
      find(advice, "standby",
           "without hot_standby_feedback, the primary's VACUUM can invalidate slots here",
           "Set hot_standby_feedback = on, and use a physical slot for this standby.");
    }
    if (server_.value("keep_size") == "-1") {
      find(advice, "max_slot_wal_keep_size",
           "max_slot_wal_keep_size is unlimited, so a forgotten slot can fill the disk",
           "Set it to what the disk can spare; a slot that needs more is then invalidated.");
    }
  }

  /// Returns whether we are connected to the database whose tables matter.
  bool check_slot() {
    if (!settings_.slot) return true;
    const std::string slot = fmt::format("replication slot \"{}\"", *settings_.slot);
    if (slot_ == nullptr) {
      find(critical, "slot", slot + " does not exist",
           "See --list-slots, or create it with --create-slot.");
      return true;
    }
    if (!slot_->logical) {
      find(critical, "slot", slot + " is physical", "Name a logical slot.");
      return false;
    }
    if (!slot_->invalidation.empty()) {
      find(critical, "invalidation", slot + " is invalidated",
           cure_of(ErrorKind::slot_invalidated, slot_->invalidation));
    } else if (slot_->wal_status == "unreserved") {
      find(warning, "invalidation", slot + " will be invalidated at the next checkpoint",
           "Read it now, or raise max_slot_wal_keep_size.");
    }
    if (slot_->synchronized && list_.on_standby) {
      find(advice, "slot", slot + " is a copy, which can be read only after a promotion",
           "Until then, stream from the primary.");
    }
    if (slot_->database == connection_.server_encoding().to_utf8(server_.value("database")))
      return true;
    if (!connector_.choose_database(slot_->database)) {
      find(critical, "slot", slot + " is in another database",
           cure_of(ErrorKind::slot_in_other_database, slot_->database));
      return false;
    }
    connection_ = connector_.ordinary();
    connection_.use_server_encoding();
    return true;
  }

  /// Without --slot it is about all of them.
  void check_retention() {
    std::uint64_t most = 0;
    for (const pg::Slot& slot : list_.slots) {
      if (settings_.slot && &slot != slot_) continue;
      const std::uint64_t retained = list_.retained(slot).value_or(0);
      most = std::max(most, retained);
      const bool grave = settings_.crit_retaining && retained >= *settings_.crit_retaining;
      if (grave || (settings_.warn_retaining && retained >= *settings_.warn_retaining)) {
        find(grave ? critical : warning, "retained",
             fmt::format("replication slot \"{}\" retains {} of WAL", slot.name,
                         readable_size(retained)),
             slot.active() ? "Its consumer is behind, or a long transaction is open."
                           : "Nobody is reading it. Start its consumer, or drop it.");
      }
      if (!settings_.slot && !slot.invalidation.empty()) {
        find(warning, "invalidation",
             fmt::format("replication slot \"{}\" is invalidated", slot.name),
             cure_of(ErrorKind::slot_invalidated, slot.invalidation));
      }
    }
    diagnosis_.figures.push_back(
        {"retained_bytes", most, settings_.warn_retaining, settings_.crit_retaining});
    if (slot_ != nullptr) {
      diagnosis_.figures.push_back({"lag_bytes", list_.lag(*slot_).value_or(0)});
      diagnosis_.figures.push_back({"active", slot_->active() ? 1U : 0U});
    }
  }

  /// Returns whether a walsender is free.
  bool check_capacity() {
    const auto spare = [&](const char* limit, std::uint64_t used) {
      return std::max(server_.number<std::uint64_t>(limit).value_or(0), used) - used;
    };
    const std::uint64_t slots = spare("max_slots", list_.slots.size());
    const std::uint64_t senders =
        spare("max_senders", server_.number<std::uint64_t>("senders").value_or(0));
    diagnosis_.figures.push_back({"free_slots", slots});
    diagnosis_.figures.push_back({"free_walsenders", senders});
    if (slots == 0) {
      find(slot_ != nullptr ? advice : critical, "free_slots",
           "no replication slot is free (max_replication_slots)", cure_of(ErrorKind::no_free_slot));
    }
    if (senders == 0) {
      find(is_streaming() ? advice : critical, "free_walsenders",
           "no walsender is free (max_wal_senders)", cure_of(ErrorKind::no_free_walsender));
    }
    return senders > 0;
  }

  // Only an attempt covers all the ways in which the right can be given or withheld.
  void check_rights(bool sender_free) {
    if (!sender_free) {
      find(not_checked, "rights", "the right to stream, because no walsender is free", "");
      return;
    }
    try {
      connector_.replication();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) throw;
      const bool lacks_right = error.kind() == ErrorKind::no_replication_right;
      find(critical, "rights",
           lacks_right
               ? fmt::format("role \"{}\" lacks the REPLICATION right", server_.value("role"))
               : error.what(),
           advise(error).hint);
    }
  }

  void check_plugin() {
    const std::string name = plugin();
    if (settings_.plugin && name != settings_.plugin) {
      find(critical, "plugin",
           fmt::format(R"(the slot has plugin "{}", not "{}")", name, *settings_.plugin),
           "A slot keeps its plugin. Create another.");
    }
    if (name.empty()) return;
    const pg::Result allowed = connection_.execute(
        "SELECT current_setting('output_plugin_libraries', true) AS list, "
        "current_setting('output_plugin_libraries', true) IS NOT NULL AS limited");
    const std::string list = allowed.value("list");
    const auto is_it = [&](std::string_view item) {
      return trim(item) == name || trim(item) == enquote(name, '"');
    };
    if (!allowed.succeeded()) {
      find(not_checked, "plugin", "output_plugin_libraries, which this role may not read",
           "Grant it pg_read_all_settings.");
    } else if (allowed.is_true("limited") && std::ranges::none_of(split(list, ','), is_it)) {
      find(critical, "plugin", fmt::format("plugin \"{}\" is not in output_plugin_libraries", name),
           cure_of(ErrorKind::plugin_not_allowed, name));
      return;
    }
    if (name != "pgoutput" && !is_streaming()) check_installed(name);
  }

  // A name alone is looked for in the same places as a plugin is.
  void check_installed(const std::string& name) {
    if (!server_.is_true("superuser")) {
      find(not_checked, "plugin",
           fmt::format("whether plugin \"{}\" is installed, which takes a superuser", name), "");
    } else if (!connection_.execute("LOAD " + connection_.quote(name)).succeeded()) {
      find(critical, "plugin", fmt::format("plugin \"{}\" is not installed", name),
           cure_of(ErrorKind::plugin_not_installed, name));
    }
  }

  // Listing a publication's tables locks them, and a migration is no reason to page anyone.
  void check_tables_unless_locked() {
    connection_.query("SET lock_timeout = '3s'", "set up the session");
    try {
      check_tables();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::server || !connection_.is_open()) throw;
      find(not_checked, "replica_identity", fmt::format("the tables: {}", error.what()), "");
    }
  }

  void check_tables() {
    const Encoding encoding = connection_.server_encoding();
    const bool published_only = plugin() == "pgoutput";
    if (!settings_.publications.empty() && !published_only) {
      find(critical, "publication", fmt::format("plugin \"{}\" takes no publication", plugin()),
           "Leave out --publication.");
      return;
    }
    pg::Publications publications = settings_.publications;
    if (published_only && publications.empty()) {
      find(not_checked, "publication", "the publication, which a slot does not record",
           "Name it with --publication.");
      publications = pg::list_publications(connection_, encoding);
    }
    try {
      pg::require_publications(connection_, publications, encoding);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::refused) throw;
      find(critical, "publication", error.what(), advise(error).hint);
      return;
    }
    check_identities(published_only
                         ? std::optional{pg::published_tables(connection_, publications, encoding,
                                                              /*for_updates=*/true)}
                         : std::nullopt,
                     encoding);
  }

  void check_identities(const std::optional<std::set<change::Oid>>& published,
                        const Encoding& encoding) {
    const pg::UserTables tables = pg::list_tables(connection_, encoding);
    std::map<pg::IdentityDefect, std::vector<const pg::UserTable*>> unfit;
    for (const pg::UserTable& table : tables) {
      const bool matters = published ? table.is_covered_by(*published)
                                     : table.lineage.is_wanted(settings_.filter) &&
                                           table.defect != pg::IdentityDefect::generated;
      if (matters && !table.partitioned && table.defect != pg::IdentityDefect::none)
        unfit[table.defect].push_back(&table);
    }
    for (const auto& [defect, those] : unfit) {
      find(warning, "replica_identity",
           fmt::format("UPDATE and DELETE {} on {} ({})",
                       published ? "fail" : "do not identify the row",
                       pg::name_some(those, encoding), pg::describe(defect)),
           std::string{pg::cure_for(defect)});
    }
  }

  pg::Connector& connector_;
  const CheckSettings& settings_;
  pg::Connection connection_;
  pg::SlotList list_;
  pg::Result server_;
  const pg::Slot* slot_ = nullptr;
  Diagnosis diagnosis_;
};

}  // namespace

Diagnosis diagnose(pg::Connector& connector, const CheckSettings& settings) {
  return Examination{connector, settings}.run();
}

}  // namespace walcat::slots
