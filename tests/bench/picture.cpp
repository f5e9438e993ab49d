#include <fmt/core.h>

#include "bench/figures.hpp"

namespace walcat::bench {

std::string picture(const std::vector<Race>& races) {
  constexpr int left = 150;
  constexpr double longest_bar = 440;
  double slowest = 0;
  for (const Race& race : races) slowest = std::max({slowest, race.original, race.walcat});

  std::string body;
  int y = 34;
  const auto bar = [&](std::string_view label, double seconds, std::string_view colour,
                       std::string_view note) {
    const double width = seconds / slowest * longest_bar;
    body += fmt::format(
        "<text x='{0}' y='{1}' text-anchor='end'>{2}</text>"
        "<rect x='{3}' y='{4}' width='{5:.0f}' height='15' rx='2' fill='{6}'/>"
        "<text x='{7:.0f}' y='{1}'>{8:.1f} s{9}</text>\n",
        left - 8, y + 12, label, left, y, width, colour, left + width + 6, seconds, note);
    y += 19;
  };
  for (const Race& race : races) {
    body +=
        fmt::format("<text x='{}' y='{}' font-weight='bold'>{}</text>\n", left, y + 20, race.name);
    y += 27;
    bar("pg_recvlogical", race.original, "#8b949e", "");
    bar("walcat", race.walcat, "#1f6feb", fmt::format(", {:.1f}×", race.original / race.walcat));
    if (!race.format.empty()) {
      bar(race.format, race.decoded, "#2da44e",
          fmt::format(", {:.1f}×", race.original / race.decoded));
    }
    bar("the server's limit", race.limit, "#d0d7de", "");
  }
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='700' height='{}' font-family='sans-serif' "
      "font-size='13' fill='#24292f'>\n<rect width='100%' height='100%' fill='#fff'/>\n"
      "<text x='16' y='24' font-size='15' font-weight='bold'>Time to drain a backlog (shorter is "
      "better)</text>\n{}</svg>\n",
      y + 14, body);
}

}  // namespace walcat::bench
