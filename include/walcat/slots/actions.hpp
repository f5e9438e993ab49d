#pragma once

#include <functional>

#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/client/connector.hpp"
#include "walcat/plugin/plugin.hpp"
#include "walcat/slots/settings.hpp"

// Each prints its result, and returns the exit status.
namespace walcat::slots {

int list(pg::Connector& connector, const ListSettings& settings);
int prune(pg::Connector& connector, const PruneSettings& settings);
/// `amend`, unless it is null, may change the findings if the server has answered.
int check(pg::Connector& connector, const CheckSettings& settings, plugin::Registry plugins,
          const std::function<void(pg::Findings&)>& amend = {});

/// For a --check that could not be made.
int check_unknown(std::string_view reason, bool json);

}  // namespace walcat::slots
