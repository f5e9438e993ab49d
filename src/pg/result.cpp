#include "walcat/pg/result.hpp"

#include "walcat/base/text.hpp"

namespace walcat::pg {

std::string Result::value(const char* column) const {
  const int index = PQfnumber(result_.get(), column);
  if (index < 0 || rows() == 0) return {};
  return PQgetvalue(result_.get(), 0, index);
}

std::string Result::error_message() const {
  return std::string{trim(PQresultErrorMessage(result_.get()))};
}

std::string_view Result::error_field(int field) const {
  const char* text = PQresultErrorField(result_.get(), field);
  return text != nullptr ? text : "";
}

}  // namespace walcat::pg
