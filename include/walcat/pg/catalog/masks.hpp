#pragma once

#include <functional>

#include "walcat/change/mask.hpp"
#include "walcat/pg/catalog/findings.hpp"
#include "walcat/pg/catalog/survey.hpp"
#include "walcat/pg/client/connection.hpp"
#include "walcat/value/literal.hpp"

namespace walcat::pg {

/// As change::Speller. The connection must be in the server's encoding, and outside a transaction.
change::Spelling spell(Connection& connection, value::Styles styles, const std::string& constant,
                       const std::string& type);

/// Asks once for each constant and type, on a new connection.
change::Speller make_speller(std::function<Connection()> connect, value::Styles styles);

/// Finds the masks that match nothing, or that do not fit the types or the constraints of the
/// output's columns. All findings are critical.
Findings examine_masks(Connection& connection, const Survey& survey);

}  // namespace walcat::pg
