#include "walcat/change/mask_key.hpp"

#include <endian.h>
#include <openssl/core_names.h>
#include <openssl/hmac.h>

#include "walcat/base/error.hpp"

namespace walcat::change {
namespace {

constexpr int tag_size = 16;

const unsigned char* as_input(const void* data) { return static_cast<const unsigned char*>(data); }

unsigned char* as_output(void* data) { return static_cast<unsigned char*>(data); }

void require(bool succeeded) {
  if (!succeeded) throw Error{ErrorKind::refused, "OpenSSL cannot compute what --mask needs"};
}

/// The secret is the message here, so the hash of no value can equal the result.
MaskKey::Digest derive(std::string_view secret, std::string_view purpose) {
  MaskKey::Digest key{};
  require(HMAC(EVP_sha256(), purpose.data(), static_cast<int>(purpose.size()),
               as_input(secret.data()), secret.size(), key.data(), nullptr) != nullptr);
  return key;
}

}  // namespace

MaskKey::MaskKey(std::string_view secret)
    : rounds_(EVP_CIPHER_CTX_new()), sealing_key_(derive(secret, "walcat sealing")) {
  for (const std::uint8_t byte : derive(secret, "walcat id")) id_ = (id_ << 8U) | byte;
  const Owned<EVP_MAC, EVP_MAC_free> mac{EVP_MAC_fetch(nullptr, "HMAC", nullptr)};
  require(mac && rounds_);
  hmac_.reset(EVP_MAC_CTX_new(mac.get()));
  std::string algorithm = "SHA256";
  const std::array parameters{
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, algorithm.data(), 0),
      OSSL_PARAM_construct_end()};
  require(hmac_ &&
          EVP_MAC_init(hmac_.get(), as_input(secret.data()), secret.size(), parameters.data()) ==
              1 &&
          EVP_EncryptInit(rounds_.get(), EVP_aes_256_ecb(), derive(secret, "walcat numbers").data(),
                          nullptr) == 1);
}

MaskKey::Digest MaskKey::digest(std::string_view bytes) {
  Digest result{};
  require(EVP_MAC_init(hmac_.get(), nullptr, 0, nullptr) == 1 &&
          EVP_MAC_update(hmac_.get(), as_input(bytes.data()), bytes.size()) == 1 &&
          EVP_MAC_final(hmac_.get(), result.data(), nullptr, result.size()) == 1);
  return result;
}

std::int64_t MaskKey::permute(std::int64_t number) {
  if (number == 0) return 0;
  const bool is_negative = number < 0;
  auto magnitude = static_cast<std::uint64_t>(is_negative ? -(number + 1) : number);
  unsigned bits = 15;
  std::uint64_t lowest = is_negative ? 0 : 1;
  for (; (magnitude >> bits) != 0; bits = (2 * bits) + 1) lowest = std::uint64_t{1} << bits;
  // Repeating a permutation until the result is in a range gives a permutation of that range.
  do {
    magnitude = shuffle(magnitude, bits, is_negative);
  } while (magnitude < lowest);
  const auto result = static_cast<std::int64_t>(magnitude);
  return is_negative ? -result - 1 : result;
}

// A Feistel network, with AES for its rounds.
std::uint64_t MaskKey::shuffle(std::uint64_t number, unsigned bits, bool is_negative) {
  constexpr unsigned rounds = 10;
  const std::uint64_t all = (std::uint64_t{1} << bits) - 1;
  std::uint64_t half = (std::uint64_t{1} << (bits / 2)) - 1;
  for (unsigned round = 0; round < rounds; ++round, half ^= all) {
    const unsigned tweak = (bits << 16U) | (round << 8U) | (is_negative ? 1U : 0U);
    std::array<std::uint64_t, 2> block{htole64(number & ~half), htole64(tweak)};
    int size = 0;
    require(EVP_EncryptUpdate(rounds_.get(), as_output(block.data()), &size, as_input(block.data()),
                              sizeof block) == 1);
    number ^= le64toh(block[0]) & half;
  }
  return number;
}

// SIV needs no nonce, so the stored text changes only when the bytes do.
MaskKey::Cipher MaskKey::sealing_cipher(bool encrypts) const {
  const Owned<EVP_CIPHER, EVP_CIPHER_free> siv{EVP_CIPHER_fetch(nullptr, "AES-128-SIV", nullptr)};
  Cipher cipher{EVP_CIPHER_CTX_new()};
  require(siv && cipher &&
          EVP_CipherInit(cipher.get(), siv.get(), sealing_key_.data(), nullptr, encrypts ? 1 : 0) ==
              1);
  return cipher;
}

std::string MaskKey::seal(std::string_view bytes) const {
  const Cipher cipher = sealing_cipher(/*encrypts=*/true);
  std::string sealed(tag_size + bytes.size(), '\0');
  int size = 0;
  require(EVP_CipherUpdate(cipher.get(), as_output(&sealed[tag_size]), &size,
                           as_input(bytes.data()), static_cast<int>(bytes.size())) == 1 &&
          EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_GET_TAG, tag_size, sealed.data()) == 1);
  return sealed;
}

std::optional<std::string> MaskKey::unseal(std::string_view sealed) const {
  if (sealed.size() <= tag_size) return std::nullopt;
  const Cipher cipher = sealing_cipher(/*encrypts=*/false);
  std::string tag{sealed.substr(0, tag_size)};
  sealed.remove_prefix(tag_size);
  std::string bytes(sealed.size(), '\0');
  int size = 0;
  require(EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_SET_TAG, tag_size, tag.data()) == 1);
  if (EVP_CipherUpdate(cipher.get(), as_output(bytes.data()), &size, as_input(sealed.data()),
                       static_cast<int>(sealed.size())) != 1)
    return std::nullopt;
  return bytes;
}

}  // namespace walcat::change
