// Runs the target that FUZZ_TARGET names, on the shelf within FUZZ_SEEDS. Built without libFuzzer,
// it replays the files that it is given and prints what became of each.
#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const fuzz_target *const TARGETS[] = {
    &container_target, &safetensors_target, &records_target, &tokenizer_target,
    &options_target,   &schema_target,      &replies_target, &database_target,
};

const fuzz_target *target;
waste_error failure;
static bool was_used;

bool succeeded(bool ok) {
    if (ok) return true;
    json_t *message = json_string(failure.message);  // NULL unless it is UTF-8
    REQUIRE(failure.status != WASTE_OK && json_string_length(message) > 0);
    json_decref(message);
    failure.status = WASTE_OK;
    return false;
}

const char *seeds_path(const char *folder, const char *name) {
    static char path[2048];
    snprintf(path, sizeof path, "%s/%s/%s", getenv("FUZZ_SEEDS"), folder, name);
    return path;
}

bool read_file(const char *path, buffer *bytes) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    char block[1 << 16];
    for (size_t size; (size = fread(block, 1, sizeof block, file));)
        buffer_append(bytes, block, size);
    return fclose(file) == 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; name && i < COUNT_OF(TARGETS); i++)
        if (strcmp(TARGETS[i]->name, name) == 0) target = TARGETS[i];
    REQUIRE(target && getenv("FUZZ_SEEDS"));
    char *settings = waste_configure("{\"budget\": \"512M\", \"threads\": 1}", &failure);
    REQUIRE(settings);
    waste_free(settings);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_t *input = json_parse((const char *)data, size, WASTE_INVALID, &failure);
    failure = (waste_error){0};
    was_used = json_is_object(input) && target->run(input);
    json_decref(input);
    return 0;
}

#ifndef WITH_LIBFUZZER
int main(int argc, char **argv) {
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        buffer input = {0};
        REQUIRE(read_file(argv[i], &input) && input.size);
        LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
        failure.message[strcspn(failure.message, "\n")] = '\0';
        printf("%s: %s%s\n", argv[i],
               was_used ? "used" : "refused: ", was_used ? "" : failure.message);
        fflush(stdout);
        buffer_free(&input);
    }
}
#endif
