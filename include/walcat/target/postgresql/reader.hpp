#pragma once

#include <string>

#include "walcat/target/reader.hpp"
#include "walcat/target/settings.hpp"

namespace walcat::target::postgresql {

/// Throws if the URL is malformed.
ReaderOpener reader_opener(const Settings& settings, const std::string& slot);

}  // namespace walcat::target::postgresql
