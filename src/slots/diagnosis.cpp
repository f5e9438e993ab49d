#include "walcat/slots/diagnosis.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/server_version.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/catalog/masks.hpp"
#include "walcat/pg/replication/slot_actions.hpp"
#include "walcat/pg/replication/stray_aborts.hpp"
#include "walcat/pg/replication/system.hpp"
#include "walcat/report/advice.hpp"
#include "walcat/slots/stalls.hpp"

namespace walcat::slots {
namespace {

using enum pg::Finding::Level;

constexpr const char* server_query = R"(
  SELECT current_setting('wal_level') AS wal_level, current_database() AS database,
         current_setting('effective_wal_level', true) AS effective_wal_level,
         session_user AS role, current_setting('is_superuser') = 'on' AS superuser,
         current_setting('max_replication_slots') AS max_slots,
         current_setting('max_wal_senders') AS max_senders,
         (SELECT count(*) FROM pg_stat_replication) AS senders,
         current_setting('max_slot_wal_keep_size', true) AS keep_size,
         current_setting('hot_standby_feedback') AS feedback)";

std::string hint_of(ErrorKind kind, std::string subject = {}) {
  return report::advise(Error{kind, "", Subject{std::move(subject)}}).hint;
}

class Examination {
 public:
  Examination(pg::Connector& connector, const CheckSettings& settings, plugin::Registry plugins)
      : connector_(connector),
        settings_(settings),
        plugins_(plugins),
        connection_(connector.ordinary()),
        list_(pg::list_slots(connection_)),
        server_(connection_.query(server_query, "read the server's settings")) {
    const auto found = std::ranges::find(list_.slots, settings.slot, &pg::Slot::name);
    if (found != list_.slots.end()) slot_ = &*found;
  }

  Diagnosis run() {
    check_server();
    const bool in_its_database = check_slot();
    check_thresholds();
    const bool sender_free = check_capacity();
    check_rights(sender_free);
    check_plugin_name();
    if (in_its_database) check_tables();
    return std::move(diagnosis_);
  }

 private:
  void find(pg::Finding::Level level, std::string check, std::string message, std::string hint) {
    diagnosis_.findings.push_back({level, std::move(check), std::move(message), std::move(hint)});
  }

  void find(const pg::Findings& findings) {
    diagnosis_.findings.insert(diagnosis_.findings.end(), findings.begin(), findings.end());
  }

  bool is_streaming() const { return slot_ != nullptr && slot_->active(); }

  std::string plugin_name() const {
    if (slot_ != nullptr) return slot_->plugin;
    return settings_.plugin.value_or(
        settings_.publications.empty() ? "" : plugin::name_for_publications);
  }

  // A server with an effective_wal_level raises that by itself for its first logical slot.
  void check_wal_level() {
    const std::string level = server_.value("wal_level");
    const std::string effective = server_.value("effective_wal_level");
    if (list_.on_standby && effective == "replica") {
      find(critical, "wal_level", "logical decoding is off on the primary",
           "On the primary, create a logical slot or set wal_level = logical.");
    } else if (level != "logical" && (effective.empty() || level == "minimal")) {
      find(critical, "wal_level", fmt::format("wal_level is {}, not logical", level),
           hint_of(ErrorKind::wal_level));
    }
  }

  void check_server() {
    check_wal_level();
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
    diagnosis_.subject = slot;
    if (!slot_->logical) {
      find(critical, "slot", slot + " is physical", "Name a logical slot.");
      return false;
    }
    if (!slot_->invalidation.empty()) {
      find(critical, "invalidation", slot + " is invalidated",
           hint_of(ErrorKind::slot_invalidated, slot_->invalidation));
    } else if (slot_->wal_status == "unreserved") {
      find(warning, "invalidation", slot + " will be invalidated at the next checkpoint",
           "Read it now, or raise max_slot_wal_keep_size.");
    }
    if (slot_->synchronized && list_.on_standby) {
      find(advice, "slot", slot + " is a copy, which can be read only after a promotion",
           "Until then, stream from the primary.");
    }
    if (slot_->failover && !list_.on_standby) find(pg::examine_failover(connection_, slot_->name));
    if (slot_->database == connection_.server_encoding().to_utf8(server_.value("database")))
      return true;
    if (!connector_.choose_database(slot_->database)) {
      find(critical, "slot", slot + " is in another database",
           hint_of(ErrorKind::slot_in_other_database, slot_->database));
      return false;
    }
    connection_ = connector_.ordinary();
    connection_.use_server_encoding();
    return true;
  }

  void check_thresholds() {
    check_stalls(connection_, list_, settings_, diagnosis_);
    check_retention(list_, settings_, diagnosis_);
    if (slot_ != nullptr) {
      diagnosis_.figures.push_back({"lag_bytes", list_.lag(*slot_).value_or(0)});
      diagnosis_.figures.push_back({"active", slot_->active() ? 1U : 0U});
    }
    if (settings_.checks_inactivity())
      check_inactivity(list_, settings_, connection_.waiter(), diagnosis_);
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
           "no replication slot is free (max_replication_slots)", hint_of(ErrorKind::no_free_slot));
    }
    if (senders == 0) {
      find(is_streaming() ? advice : critical, "free_walsenders",
           "no walsender is free (max_wal_senders)", hint_of(ErrorKind::no_free_walsender));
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
      pg::Connection connection = connector_.replication();
      pg::identify_system(connection);
      pg::set_up_session(connection);
      replication_ = std::move(connection);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) throw;
      const bool lacks_right = error.kind() == ErrorKind::no_replication_right;
      if (error.kind() == ErrorKind::pooler) {
        find(critical, "pooler", "a connection pooler answers in place of the server",
             report::advise(error).hint);
        return;
      }
      find(critical, "rights",
           lacks_right
               ? fmt::format("role \"{}\" lacks the REPLICATION right", server_.value("role"))
               : error.what(),
           report::advise(error).hint);
    }
  }

  void check_plugin_name() {
    const std::string name = plugin_name();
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
      find_unusable(name, ErrorKind::plugin_not_allowed);
      return;
    }
    if (!plugins_(name).traits().built_in && !is_streaming()) check_loadable(name);
    if (pg::suffers_from_stray_aborts(connection_.server_version(), plugins_(name))) {
      find(advice, "plugin",
           fmt::format("on this server, a rolled-back transaction can make plugin \"{}\" fail, or "
                       "crash the server",
                       name),
           "walcat avoids that, at a cost in speed. Update to PostgreSQL 18.7, or use pgoutput.");
    }
  }

  void check_loadable(const std::string& name) {
    const auto not_known = [&](std::string_view why) {
      find(not_checked, "plugin", fmt::format("whether plugin \"{}\" is installed, {}", name, why),
           "");
    };
    if (!replication_) {
      not_known("which takes a replication connection");
    } else if (slot_ == nullptr) {
      // Only creating a slot shows that a library is an output plugin.
      try {
        pg::try_plugin(*replication_, name);
      } catch (const Error& error) {
        using enum ErrorKind;
        if (error.kind() == interrupted) throw;
        if (error.kind() == plugin_not_installed || error.kind() == plugin_not_allowed ||
            error.kind() == not_a_plugin) {
          find_unusable(name, error.kind());
        } else {
          not_known("because no slot can be created");
        }
      }
    } else if (!server_.is_true("superuser")) {
      not_known("which takes a superuser");
    } else if (!replication_->execute("LOAD " + replication_->quote(name)).succeeded()) {
      find_unusable(name, ErrorKind::plugin_not_installed);
    }
  }

  void find_unusable(const std::string& plugin, ErrorKind why) {
    std::string_view state = why == ErrorKind::not_a_plugin ? "no output plugin" : "not installed";
    if (why == ErrorKind::plugin_not_allowed) state = "not in output_plugin_libraries";
    find(critical, "plugin", fmt::format("plugin \"{}\" is {}", plugin, state),
         hint_of(why, plugin));
  }

  void check_tables() {
    const pg::Publications& named = settings_.publications;
    if (plugins_(plugin_name()).traits().reads_publications) {
      check_publications();
    } else if (named.empty()) {
      const pg::Survey survey{connection_, {}, settings_.filter};
      find(pg::examine_tables(survey));
      find(pg::examine_masks(connection_, survey));
      if (settings_.copying.snapshot || settings_.copying.backfill)
        find(pg::examine_rights(connection_, survey, settings_.copying));
    } else {
      find(critical, "publication",
           fmt::format("plugin \"{}\" takes no publication", plugin_name()),
           "Leave out --publication.");
    }
  }

  void check_publications() {
    const pg::Publications& named = settings_.publications;
    if (named.empty()) {
      find(not_checked, "publication", "the publication, which a slot does not record",
           "Name it with --publication.");
      find(pg::examine_publications(
          {connection_, pg::list_publications(connection_), settings_.filter},
          /*read_together=*/false));
      return;
    }
    try {
      pg::require_publications(connection_, named);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::refused) throw;
      find(critical, "publication", error.what(), report::advise(error).hint);
      return;
    }
    const pg::Survey survey{connection_, named, settings_.filter};
    find(pg::examine_publications(survey, /*read_together=*/true));
    find(pg::examine_omissions(survey));
    find(pg::examine_masks(connection_, survey));
    find(pg::examine_rights(connection_, survey, settings_.copying));
  }

  pg::Connector& connector_;
  const CheckSettings& settings_;
  plugin::Registry plugins_;
  pg::Connection connection_;
  /// Unlike the ordinary one, it is never shared through a pooler.
  std::optional<pg::Connection> replication_;
  pg::SlotList list_;
  pg::Result server_;
  const pg::Slot* slot_ = nullptr;
  Diagnosis diagnosis_;
};

}  // namespace

Diagnosis diagnose(pg::Connector& connector, const CheckSettings& settings,
                   plugin::Registry plugins) {
  return Examination{connector, settings, plugins}.run();
}

}  // namespace walcat::slots
