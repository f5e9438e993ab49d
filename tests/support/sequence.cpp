#include "support/sequence.hpp"

#include <map>
#include <random>

#include <fmt/format.h>

#include "walcat/base/text.hpp"

namespace walcat::test {
namespace {

/// Makes the statements of one sequence.
class Composer {
 public:
  explicit Composer(Sequence& sequence)
      : sequence_(sequence),
        shape_(sequence.shape),
        random_(static_cast<unsigned>(sequence.seed)) {}

  void compose() {
    shape_.partition_levels = any(std::vector{0, 0, 0, 1, 1, 2});
    shape_.has_types = chance(35);
    shape_.is_ordinary = chance(12) && shape_.setting.publishing != Publishing::all_except;
    sequence_.risks_a_stop = chance(15);
    groups_ = steps_for(shape_);

    set_up();
    for (std::string& statement : std::exchange(statements_, {}))
      sequence_.phases[0].push_back({std::move(statement)});

    for (int left = any(std::vector{1, 1, 1, 2, 2, 3}); left > 0; --left) add_episode(0);
    const std::vector<Sequence::Transaction> all = in_transactions();
    const auto look = all.begin() + static_cast<int>(chance(50) ? below(all.size()) : 0);
    sequence_.phases[1].assign(all.begin(), look);
    sequence_.phases[2].assign(look, all.end());
  }

 private:
  /// What the letters after a dollar sign stand for.
  using Names = std::map<char, std::string>;

  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool chance(std::size_t percent) { return below(100) < percent; }
  template <typename Item>
  Item any(const std::vector<Item>& items) {
    return items[below(items.size())];
  }

  Names choose_names() {
    const bool is_partitioned = shape_.partition_levels > 0;
    Names names{{'t', "$t"},
                {'l', "$t"},
                {'k', is_partitioned ? "id, part" : "id"},
                {'c', any(Words{"n", "v", "secret"})},
                {'x', any(Words{"x", "x", "y"})},
                {'s', sequence_.schema()},
                {'p', sequence_.schema()}};
    if (is_partitioned) {
      const Partition leaf = any(leaves());
      names['l'] = leaf.name;
      names['o'] = leaf.parent;
      names['b'] = leaf.bound;
    }
    return names;
  }

  /// The helpers take a partition's values from its name.
  struct Partition {
    std::string name;
    std::string parent;
    std::string bound;
  };
  std::vector<Partition> leaves() const {
    const Partition first{"t1", "$t", "FOR VALUES IN (1)"};
    if (shape_.partition_levels == 1) return {first, {"t2", "$t", "FOR VALUES IN (2)"}};
    return {first,
            {"t2a", "t2", "FOR VALUES FROM (MINVALUE) TO (10)"},
            {"t2b", "t2", "FOR VALUES FROM (10) TO (MAXVALUE)"}};
  }

  void add(std::string_view pattern, const Names& names) {
    std::string text{pattern};
    for (std::size_t at = 0; (at = text.find('{')) != std::string::npos;) {
      const std::size_t size = text.find('}', at) - at;
      const std::string choices = text.substr(at + 1, size - 1);
      text.replace(at, size + 1, any(split(choices, '|')));
    }
    for (std::size_t at = 0; (at = text.find('$', at)) != std::string::npos; ++at) {
      const char letter = text[at + 1];
      text.replace(at, 2,
                   letter == 'r' ? std::to_string(10'000 + below(90'000)) : names.at(letter));
    }
    for (const std::string_view statement : split(text, ';')) {
      if (!statement.empty()) statements_.emplace_back(trim(statement));
    }
  }

  void set_up() {
    const Names names = choose_names();
    // After a DROP SCHEMA, what the sequence creates must not land among the helpers.
    add("CREATE SCHEMA $s; CREATE SCHEMA $s_spare", names);
    create_tables(names);
    const bool is_full = add_identity(names);
    if (shape_.setting.publishing == Publishing::own) create_publication(names, is_full);
    for (auto left = below(4); left > 0; --left) add("adding('$t', $r)", names);
  }

  void create_tables(const Names& names) {
    // These columns alone need no TOAST table.
    std::string columns =
        "id int NOT NULL, part int NOT NULL, n int, v varchar(20), secret varchar(20), at "
        "timestamp";
    const bool has_large_values = chance(35);
    if (has_large_values) columns += ", large text";
    if (shape_.has_types) {
      add("CREATE TYPE mood AS ENUM ('calm', 'glad'); CREATE DOMAIN amount AS {int|mood|mood[]};"
          "CREATE {TYPE pair AS|TYPE pair AS|TABLE pair} (a int, b {mood|amount|text})",
          names);
      const bool has_range = chance(20);
      if (has_range) add("CREATE TYPE span AS RANGE (subtype = mood)", names);
      columns += has_range ? ", e {span|span_multirange}" : ", e {mood|mood[]|amount|pair|pair[]}";
    }
    add(fmt::format("CREATE TABLE {} ({}) {}",
                    shape_.setting.has_exclusions ? "{t|t|t|hidden|renamed}" : "t", columns,
                    shape_.partition_levels > 0 ? "PARTITION BY LIST (part)" : ""),
        names);
    if (has_large_values) add("ALTER TABLE $t ALTER large SET STORAGE EXTERNAL", names);
    if (shape_.partition_levels == 0) return;
    if (shape_.partition_levels == 2)
      add("CREATE TABLE t2 PARTITION OF $t FOR VALUES IN (2) PARTITION BY RANGE (id)", names);
    for (const auto& [name, parent, bound] : leaves())
      add(fmt::format("CREATE TABLE {} PARTITION OF {} {}", name, parent, bound), names);
  }

  /// Returns whether it is FULL.
  bool add_identity(const Names& names) {
    const std::size_t kind = below(20);
    if (kind == 0 && shape_.partition_levels > 0 && !shape_.is_ordinary) {
      for (const Partition& leaf : leaves())
        add(fmt::format("ALTER TABLE {} ADD PRIMARY KEY (id)", leaf.name), names);
    } else if (kind < 16) {
      add("ALTER TABLE $t ADD CONSTRAINT k PRIMARY KEY ($k)", names);
    } else if (kind == 16) {
      add("ALTER TABLE $t ADD CONSTRAINT k PRIMARY KEY ($k) DEFERRABLE", names);
    }
    const bool is_full = kind >= 13;
    if (is_full) add("set_identity('$t', 'FULL')", names);
    return is_full;
  }

  void create_publication(const Names& names, bool is_full) {
    const bool is_by_root = chance(60);
    const std::string narrowed = is_by_root ? "TABLE $t" : "TABLE $l";
    Words objects{"TABLE $t", "TABLE $t", "TABLES IN SCHEMA $s", "TABLES IN SCHEMA $s"};
    // A row that enters a row filter without its large values is a reason for a copy.
    if (!shape_.is_ordinary) objects.push_back(narrowed + " WHERE (id % 3 <> 1)");
    // Under FULL the server refuses an update of a table with a column list.
    if (!is_full) objects.push_back(narrowed + " (id, part, v, secret)");
    add(fmt::format("CREATE PUBLICATION $p FOR {} WITH (publish_via_partition_root = {})",
                    any(objects), is_by_root),
        names);
  }

  Step any_step() {
    std::vector<const StepGroup*> lots;
    for (const StepGroup& group : groups_) lots.insert(lots.end(), group.weight, &group);
    return any(any(lots)->steps);
  }

  void add_changes(const Names& names, std::size_t percent) {
    for (int left = 2; left > 0; --left) {
      if (chance(percent)) add(any(changes_of_rows(shape_)).statements, names);
    }
  }

  /// A step, changes under it, and mostly its undoing. Ordinary work may then cover the traces.
  // NOLINTNEXTLINE(misc-no-recursion): episodes nest, to a depth of two
  void add_episode(int depth) {
    const Names names = choose_names();
    const Step step = any_step();
    add_changes(names, 15);
    add(step.statements, names);
    add_changes(names, 55);
    if (depth < 2 && chance(20)) add_episode(depth + 1);
    if (chance(70)) add(step.undoing, names);
    add_changes(names, 20);
    if (chance(25)) add(any(ordinary_steps(shape_)).statements, names);
  }

  std::vector<Sequence::Transaction> in_transactions() {
    const auto needs_its_own = [](const std::string& statement) {
      // A TRUNCATE after SET TABLESPACE empties the indexes for good, even if both are rolled back.
      return contains(statement, "TABLESPACE") || statement.starts_with("VACUUM") ||
             statement.starts_with("REPACK") || contains(statement, "CONCURRENTLY");
    };
    const std::size_t percent = any(std::vector<std::size_t>{0, 20, 80});
    std::vector<Sequence::Transaction> transactions;
    for (auto next = statements_.begin(); next != statements_.end();) {
      const auto room = std::find_if(next, statements_.end(), needs_its_own) - next;
      if (room == 0 || !chance(percent)) {
        transactions.push_back({*next++});
        continue;
      }
      const auto end = next + std::min(room, static_cast<std::ptrdiff_t>(2 + below(8)));
      Words block{std::exchange(next, end), end};
      if (chance(40)) add_savepoint(block);
      transactions.push_back(Words{"BEGIN"} + block + Words{chance(93) ? "COMMIT" : "ROLLBACK"});
    }
    return transactions;
  }

  void add_savepoint(Words& block) {
    const std::size_t first = below(block.size());
    const std::size_t end = first + 1 + below(block.size() - first);
    block.insert(block.begin() + static_cast<int>(end), chance(70) ? "RELEASE a" : "ROLLBACK TO a");
    block.insert(block.begin() + static_cast<int>(first), "SAVEPOINT a");
  }

  Sequence& sequence_;
  Shape& shape_;
  std::mt19937 random_;
  std::vector<StepGroup> groups_;
  Words statements_;
};

}  // namespace

Sequence::Sequence(int number, int version)
    : seed(number), shape{.version = version, .setting = setting_of(number, version)} {
  Composer{*this}.compose();
}

Setting setting_of(int seed, int version) {
  using enum Publishing;
  const std::vector<Setting> settings{{own},
                                      {own, false, true},
                                      {all, true},
                                      {all, false, true},
                                      {own},
                                      {all, false},
                                      {all, true, true},
                                      version >= 19 ? Setting{all_except, true} : Setting{own}};
  return settings[static_cast<std::size_t>(seed) % settings.size()];
}

}  // namespace walcat::test
