#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "walcat/target/effect.hpp"
#include "walcat/target/postgresql/layout.hpp"
#include "walcat/target/postgresql/session.hpp"

namespace walcat::target::postgresql {

/// A side table holds a new copy until it is complete. Its columns are all text, so it needs no
/// type and refuses no value.
Layout side_layout(const Definition& table, const std::string& name);
std::string side_creation(const Definition& table, const std::string& name);

/// Writes rows to one table, with a few statements on sets. Values travel as parameters or by COPY.
class RowWriter {
 public:
  /// The layout has each of the definition's sent columns, by its name or, for a side table, by its
  /// place. Only a generated column may be missing. The arguments must outlive the writer.
  RowWriter(Session& session, const Definition& table, const Layout& layout, bool is_side);

  /// `on_miss` is called in a later Session::wait, if a row that has to be there is not.
  void write(const Effect& effect, const std::function<void()>& on_miss);
  /// Gives the table the rows of a side table. It writes only those that differ, and they keep the
  /// values of the columns that only the target has.
  void take_rows_of(const std::string& side);

 private:
  /// A sent column that the table has.
  struct Field {
    /// Among the sent columns.
    std::size_t place = 0;
    const Layout::Column* column = nullptr;
  };
  using Fields = std::vector<Field>;

  /// Rows named "s", with text columns o0, o1... for the rows as they are, and n0, n1... as they
  /// are to be.
  struct Source {
    std::string from;
    std::vector<Parameter> parameters;
  };

  static Source source_of(const Batch& batch, const std::vector<Row>& before,
                          const Fields& old_ones, const std::vector<Row>& after,
                          const Fields& new_ones);
  static std::string image(const Fields& fields, const std::string& prefix);
  std::string numbered_rows(const std::string& source, const std::string& prefix,
                            bool of_all) const;
  /// Turns the source into one whose rows `matches` pairs with the table's.
  std::string found(const std::string& source) const;
  std::string matches(const std::string& prefix) const;
  std::string insertion(const std::string& source) const;
  std::string replacement(const Fields& set, const std::string& source,
                          const std::string& condition) const;
  std::string update(const Fields& set, const std::string& source) const;
  void copy(const Batch& batch, const std::vector<Row>& rows);

  Session& session_;
  const Layout& layout_;
  bool has_key_;
  bool has_key_index_;
  Fields identifying_;
  Fields written_;
};

}  // namespace walcat::target::postgresql
