/* Feeds files to a fuzz target without libFuzzer, so that any compiler can replay a corpus. Speaks TAP. */

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

/* The input gets an allocation of its exact size, so that ASan sees a read past its end. */
static bool replay(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    struct stat status;
    uint8_t *data = fstat(fileno(file), &status) == 0 ? malloc(status.st_size ? status.st_size : 1) : NULL;
    bool whole = data && fread(data, 1, status.st_size, file) == (size_t)status.st_size;
    fclose(file);
    if (whole) LLVMFuzzerTestOneInput(data, status.st_size);
    free(data);
    return whole;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fprintf(stderr, "no inputs; usage: %s FILE...\n", argv[0]);
        return 2;
    }
    if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        fprintf(stderr, "# %s\n", argv[i]);
        if (!replay(argv[i])) {
            perror(argv[i]);
            return 1;
        }
    }
    printf("\nok 1 - replays its corpus\n");
    return 0;
}
