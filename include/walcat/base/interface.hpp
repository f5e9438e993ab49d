#pragma once

namespace walcat {

/// The base of a class with virtual functions, whose objects are never copied.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

}  // namespace walcat
