#pragma once

#include <string>
#include <string_view>

namespace CLI {
class App;
}

namespace walcat::cli {

std::string help_text(const CLI::App& app, std::string_view program);
std::string version_text(std::string_view program);

}  // namespace walcat::cli
