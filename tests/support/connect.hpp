#pragma once

#include <string>
#include <vector>

#include "support/broker.hpp"
#include "support/cluster.hpp"

namespace walcat::test {

/// The settings of a Debezium connector that streams a slot of the database postgres, and has the
/// slot's name. Each is NAME=VALUE, and later ones override earlier ones.
Words debezium_settings(const Cluster& db, const std::string& slot, const std::string& publication);

/// The command that runs these connectors in a standalone Kafka Connect with the JSON converter.
/// It keeps its files in the folder, and its offsets there in "offsets".
Words connect_command(const Broker& broker, const TempDir& folder,
                      const std::vector<Words>& connectors,
                      const Words& java_options = Broker::Options{}.java,
                      const std::string& rest_host = fresh_address());

}  // namespace walcat::test
