#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "walcat/base/error.hpp"
#include "walcat/base/json.hpp"
#include "walcat/base/log.hpp"
#include "walcat/base/signals.hpp"
#include "walcat/report/advice.hpp"
#include "walcat/report/print.hpp"
#include "walcat/slots/actions.hpp"
#include "walcat/slots/diagnosis.hpp"

namespace walcat::slots {
namespace {

using pg::Finding;
using Level = Finding::Level;

/// The exit statuses of a monitoring plugin.
enum class Status : std::uint8_t { ok, warning, critical, unknown };

std::string name_of(Status status) {
  return std::array{"OK", "WARNING", "CRITICAL", "UNKNOWN"}.at(static_cast<std::size_t>(status));
}

std::string name_of(Level level) {
  return std::array{"not checked", "advice", "warning", "critical"}.at(
      static_cast<std::size_t>(level));
}

/// For a monitoring system, a vertical bar would begin the performance data.
std::string one_line(std::string_view text) {
  std::string line = printable(text);
  std::ranges::replace(line, '|', '/');
  return line;
}

std::string_view unit_of(const Figure& figure) {
  if (figure.name.ends_with("seconds")) return "s";
  return figure.name.ends_with("bytes") ? "B" : "";
}

std::string as_text(Status status, std::string_view summary, const Diagnosis& diagnosis) {
  std::string text = fmt::format("{}: {}{}", name_of(status), one_line(summary),
                                 diagnosis.figures.empty() ? "" : " |");
  const auto limit = [](std::optional<std::uint64_t> value) {
    return value ? std::to_string(*value) : "";
  };
  for (const Figure& figure : diagnosis.figures) {
    text += fmt::format(" {}={}{};{};{};0", figure.name, figure.value, unit_of(figure),
                        limit(figure.warning), limit(figure.critical));
  }
  for (const Finding& finding : diagnosis.findings) {
    text += fmt::format("\n{}: {}", name_of(finding.level), one_line(finding.message));
    if (!finding.hint.empty()) text += "\n  " + one_line(finding.hint);
  }
  return text + '\n';
}

std::string as_json(Status status, std::string_view summary, const Diagnosis& diagnosis) {
  Json object{{"status", lower_case(name_of(status))}, {"summary", summary}};
  for (const Figure& figure : diagnosis.figures) object[figure.name] = figure.value;
  Json& findings = object["findings"] = Json::array();
  for (const Finding& finding : diagnosis.findings) {
    findings.push_back({{"check", finding.check},
                        {"level", name_of(finding.level)},
                        {"message", finding.message},
                        {"cure", or_null(finding.hint)}});
  }
  return json_line(object);
}

int conclude(Status status, std::string_view summary, const Diagnosis& diagnosis, bool json) {
  report::print((json ? as_json : as_text)(status, summary, diagnosis));
  return static_cast<int>(status);
}

}  // namespace

int check(pg::Connector& connector, const CheckSettings& settings, plugin::Registry plugins,
          const std::function<void(pg::Findings&)>& amend) {
  set_status_of_forced_exit(static_cast<int>(Status::unknown));
  Diagnosis diagnosis;
  try {
    diagnosis = diagnose(connector, settings, plugins);
    if (amend) amend(diagnosis.findings);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted || error.kind() == ErrorKind::refused) throw;
    const std::string hint = report::advise(error).hint;
    diagnosis.findings = {
        {Level::critical, "connection", error.what(),
         hint.empty() ? "See that the server runs, and that this role may connect to the database."
                      : hint}};
  }
  std::vector<Finding>& findings = diagnosis.findings;
  std::ranges::stable_sort(findings, std::greater{}, &Finding::level);

  const auto problems = std::ranges::count_if(
      findings, [](const Finding& finding) { return finding.level >= Level::warning; });
  if (problems == 0)
    return conclude(Status::ok, diagnosis.subject + " is fit to stream", diagnosis, settings.json);
  const Finding& worst = findings.front();
  return conclude(
      worst.level == Level::critical ? Status::critical : Status::warning,
      problems == 1 ? worst.message : fmt::format("{}, and {} more", worst.message, problems - 1),
      diagnosis, settings.json);
}

int check_unknown(std::string_view reason, bool json) {
  try {
    conclude(Status::unknown, reason.empty() ? "invalid command line" : reason, {}, json);
  } catch (const Error& error) {
    log::debug("{}", error.what());  // Only the exit status can still report it.
  }
  return static_cast<int>(Status::unknown);
}

}  // namespace walcat::slots
