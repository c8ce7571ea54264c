// OpenSSL's libcrypto, for `pull` and `serve`.
#pragma once

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "cli/core/library.h"

// clang-format off
#define CRYPTO_FUNCTIONS(X) \
    X(CRYPTO_memcmp) X(EVP_DecodeBlock) X(EVP_DigestFinal_ex) X(EVP_DigestInit_ex) \
    X(EVP_DigestUpdate) X(EVP_MD_CTX_free) X(EVP_MD_CTX_new) X(EVP_sha1) X(EVP_sha256)
// clang-format on

extern struct crypto_functions { CRYPTO_FUNCTIONS(LIBRARY_POINTER) } crypto;

bool crypto_load(waste_error *error);
