#include "walcat/cli/declarer.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace walcat::cli {

Declarer::Declarer(CLI::App& app) : app_(app) {
  app.set_help_flag();  // CLI11's own help flag would take -h, which is the host.
}

void Declarer::flag(Text group, Text names, Text help, std::function<void()> handler) {
  app_.add_flag_callback(names, std::move(handler), help)->group(group)->trigger_on_parse();
}

void Declarer::flag(Text group, Text names, Text help, bool& target) {
  flag(group, names, help, [&target] { target = true; });
}

void Declarer::value(Text group, Text names, Text placeholder, Text help,
                     std::function<void(Text)> handler) {
  const auto callback = [handler = std::move(handler)](const CLI::results_t& values) {
    handler(values.back());
    return true;
  };
  app_.add_option(names, CLI::callback_t{callback}, help)
      ->type_name(placeholder)
      ->group(group)
      ->trigger_on_parse();
}

void Declarer::repeatable(Text group, Text names, Text placeholder, Text help,
                          std::function<void(Text)> handler) {
  value(group, names, placeholder, help, std::move(handler));
  app_.get_options().back()->take_all();
}

}  // namespace walcat::cli
