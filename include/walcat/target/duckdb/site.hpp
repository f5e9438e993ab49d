#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "walcat/base/interface.hpp"
#include "walcat/base/waiter.hpp"
#include "walcat/target/settings.hpp"
#include "walcat/target/source_connection.hpp"

namespace walcat::target::duckdb {

/// Where a DuckDB file or a lake's catalog is. It also keeps the feed's bookmark, which is outside
/// the tables, so that an idle feed neither waits for their readers nor adds to their history.
class Site : public Interface {
 public:
  /// What ATTACH is given, and the extensions and variables that it takes. Only the variables may
  /// hold a secret.
  struct Address {
    std::string path;
    std::string options;
    std::vector<std::string> extensions;
    std::map<std::string, std::string> environment;
    /// For a new lake's files, unless the user says otherwise; empty if there is no such place.
    std::string data_path;
  };

  virtual const Address& address() const = 0;
  /// Whether the file or the lake has been created.
  virtual bool exists() = 0;
  /// Throws `refused` if it could not be created or written. It changes nothing.
  virtual void require_writable() = 0;
  /// Call it before creating the file or the lake.
  virtual void make_room() {}

  /// Empty if there is none.
  virtual std::string read_bookmark() = 0;
  /// Returns when the text is durable.
  virtual void write_bookmark(const std::string& text) = 0;
};

/// The arguments outlive the result.
using SiteOpener = std::function<std::unique_ptr<Site>(SourceConnection&, Waiter&)>;

/// Throws if the address is malformed. Call it before any thread starts.
SiteOpener site_opener(const Settings& settings, const std::string& slot);

/// For messages. It has no secret.
std::string name_of_site(const Settings& settings);

}  // namespace walcat::target::duckdb
