#include "support/bank.hpp"

#include <optional>
#include <random>

#include <fmt/format.h>

#include "support/changing_tables.hpp"
#include "support/sql.hpp"

namespace walcat::test::bank {
namespace {

constexpr const char* are_copied_query = R"(
  SELECT count(*) FROM walcat.tables
  WHERE table_name IN ('checking', 'savings', 'cash', 'visits') AND state = 'copied')";

// One statement, so that it has one snapshot.
constexpr const char* audit_query = R"(
  SELECT unnest(ARRAY[
    (SELECT sum(balance) FROM public.checking) + (SELECT sum(balance) FROM public.savings)
      + (SELECT coalesce(sum(balance), 0) FROM public.cash),
    (SELECT sum(visits) FROM public.checking), (SELECT count(*) FROM public.visits)]))";

std::string any_transfer(std::mt19937_64& random) {
  const auto amount = 1 + (random() % 5);
  const auto account = random() % 300;
  const std::string statements = fmt::format(
      "INSERT INTO visits VALUES (1); UPDATE checking SET visits = visits + 1, "
      "balance = balance - {} WHERE id = {};",
      amount, account);
  if (random() % 2 == 0) {
    return statements + fmt::format("UPDATE savings SET balance = balance + {} WHERE id = {}",
                                    amount, random() % 300);
  }
  return statements +
         fmt::format(
             "INSERT INTO cash VALUES ({}); WITH taken AS (DELETE FROM cash WHERE ctid = (SELECT "
             "ctid FROM cash ORDER BY random() LIMIT 1) RETURNING balance) UPDATE checking SET "
             "balance = balance + (SELECT coalesce(sum(balance), 0) FROM taken) WHERE id = {}",
             amount, account);
}

}  // namespace

std::jthread transfer(const std::string& conninfo, std::uint64_t seed) {
  return repeat(conninfo, 10ms,
                [random = std::mt19937_64{seed}]() mutable { return any_transfer(random); });
}

Auditor::Auditor(Query query, Duration pause)
    : thread_([this, query = std::move(query), pause](const std::stop_token& stop) {
        read(stop, query, pause);
      }) {}

std::string Auditor::finish() {
  thread_ = {};
  return complaint_;
}

void Auditor::read(const std::stop_token& stop, const Query& query, Duration pause) {
  bool are_copied = false;
  long most_visits = 0;
  for (; !stop.stop_requested() && complaint_.empty(); std::this_thread::sleep_for(pause)) {
    try {
      are_copied = are_copied || query(are_copied_query) == std::vector<std::string>{"4"};
      if (!are_copied) continue;
      const std::vector<std::string> sums = query(audit_query);
      const long visits = std::stol(sums[2]);
      if (sums[0] != "61000") complaint_ += fmt::format("The total is {}. ", sums[0]);
      if (sums[1] != sums[2])
        complaint_ += fmt::format("{} visits have {} rows. ", sums[1], visits);
      // Not even a crash of the target may take back what a reader has seen.
      if (visits < most_visits)
        complaint_ += fmt::format("The visits went back from {} to {}.", most_visits, visits);
      most_visits = visits;
      ++audits_;
    } catch (const std::runtime_error&) {
      std::this_thread::sleep_for(30ms);
    }
  }
}

}  // namespace walcat::test::bank
