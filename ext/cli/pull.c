// waste pull: downloads a model from Hugging Face. The work is in pull/.
#include "cli/commands.h"
#include "cli/core/library.h"

#if defined(WITH_libcurl) && defined(WITH_libcrypto)
#include "cli/pull/pull.h"
#else
static bool pull(invocation *in) {
    return library_was_missing("libcurl (libcurl4-openssl-dev), OpenSSL (libssl-dev)", &in->error);
}
#endif

const command pull_command = {
    .name = "pull",
    .operands = "OWNER/MODEL [FOLDER]",
    .summary = "download a model from Hugging Face",
    .details =
        "Downloads the files that waste uses into FOLDER (./MODEL), checks their hashes, and\n"
        "prints the folder. If it is stopped, the same command carries on. HF_TOKEN gives\n"
        "access to gated and private models, and HF_ENDPOINT names a mirror.\n\n"
        "  waste pull HuggingFaceTB/SmolLM2-135M-Instruct",
    .flag_groups = FOR_PULL | FOR_QUIET,
    .run = pull,
    .resumes = true,
};
