#pragma once

#include "walcat/plugin/plugin.hpp"

namespace walcat::plugin::test_decoding {

const Plugin& plugin();

}  // namespace walcat::plugin::test_decoding
