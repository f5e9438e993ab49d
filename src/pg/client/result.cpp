#include "walcat/pg/client/result.hpp"

namespace walcat::pg {

std::string Result::value(const char* column, int row) const {
  const int index = PQfnumber(result_.get(), column);
  if (index < 0 || row >= rows()) return {};
  return PQgetvalue(result_.get(), row, index);
}

std::string Result::error_message() const {
  return std::string{trim(PQresultErrorMessage(result_.get()))};
}

std::string_view Result::error_field(int field) const {
  const char* text = PQresultErrorField(result_.get(), field);
  return text != nullptr ? text : "";
}

}  // namespace walcat::pg
