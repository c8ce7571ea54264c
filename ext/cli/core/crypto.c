#ifdef WITH_libcrypto
#include "cli/core/crypto.h"

struct crypto_functions crypto;

bool crypto_load(waste_error *error) {
    return LIBRARY_LOAD("libcrypto", OPENSSL_SHLIB_VERSION, CRYPTO_FUNCTIONS, &crypto, error);
}
#endif
