#pragma once

#include <openssl/evp.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "walcat/base/owned.hpp"

namespace walcat::change {

/// The secret of --mask-key-file, and what is computed from it. Only one thread may use it.
class MaskKey {
 public:
  using Digest = std::array<std::uint8_t, 32>;

  static constexpr std::size_t shortest = 16;

  explicit MaskKey(std::string_view secret);

  /// Tells keys apart, and may be stored.
  std::uint32_t id() const { return id_; }

  /// HMAC-SHA-256.
  Digest digest(std::string_view bytes);

  /// A permutation that keeps 0, the sign, and the narrowest of smallint, integer and bigint that
  /// holds the number. So it fits any of these types, and is the same for all of them.
  std::int64_t permute(std::int64_t number);

  /// Encrypts bytes that have to be stored. They must not be empty.
  std::string seal(std::string_view bytes) const;
  /// Nothing if another key has sealed the bytes.
  std::optional<std::string> unseal(std::string_view sealed) const;

 private:
  using Cipher = Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free>;

  /// Permutes the numbers below 2^bits. Each sign has a permutation of its own.
  std::uint64_t shuffle(std::uint64_t number, unsigned bits, bool is_negative);
  Cipher sealing_cipher(bool encrypts) const;

  std::uint32_t id_ = 0;
  Owned<EVP_MAC_CTX, EVP_MAC_CTX_free> hmac_;
  Cipher rounds_;
  Digest sealing_key_;
};

}  // namespace walcat::change
