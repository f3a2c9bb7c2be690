/* redis-check-rdb and redis-check-aof. They read with the server's own readers, and print to stdout as 5.0's do. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "persist/aof_directory.h"
#include "persist/aof_reader.h"
#include "persist/persist.h"
#include "rdb/snapshot.h"

static bool open_input(rdb_in *in, const char *path) {
    int error = rdb_in_open(in, path);
    if (error) printf("Cannot open file %s: %s\n", path, strerror(error));
    return !error;
}

static bool check_snapshot(rdb_in *in, const char *path) {
    rdb_summary summary;
    printf("[offset 0] Checking RDB file %s\n", path);
    bool sound = rdb_load(in, NULL, &(rdb_load_options){.keep_expired = true}, &summary);
    if (sound) {
        printf("[offset %" PRIu64 "] %s\n", rdb_in_offset(in),
               summary.checksum_verified ? "Checksum OK"
                                         : "RDB file was saved with checksum disabled: no check performed.");
        printf("[offset %" PRIu64 "] \\o/ RDB looks OK! \\o/\n", rdb_in_offset(in));
    } else {
        printf("--- RDB ERROR DETECTED ---\n[offset %" PRIu64 "] %s\n", in->failed_at, in->problem);
    }
    printf("[info] %" PRIu64 " keys read\n[info] %" PRIu64 " expires\n[info] %" PRIu64 " already expired\n",
           summary.keys, summary.expiring_keys, summary.expired_keys);
    return sound;
}

static bool check_rdb(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "Usage: %s <rdb-file-name>\n", argv[0]);
        return false;
    }
    rdb_in in;
    if (!open_input(&in, argv[1])) return false;
    bool sound = check_snapshot(&in, argv[1]);
    rdb_in_close(&in);
    return sound;
}

static bool offer_to_cut(const char *path, uint64_t size, uint64_t whole) {
    char answer[8];
    printf("This will shrink the AOF from %" PRIu64 " bytes, with %" PRIu64 " bytes, to %" PRIu64
           " bytes\nContinue? [y/N]: ",
           size, size - whole, whole);
    fflush(stdout);
    if (!fgets(answer, sizeof answer, stdin) || ascii_lower(answer[0]) != 'y') {
        puts("Aborting...");
        return false;
    }
    if (truncate(path, (off_t)whole) != 0) {
        printf("Failed to truncate AOF: %s\n", strerror(errno));
        return false;
    }
    puts("Successfully truncated AOF");
    return true;
}

static bool check_commands(rdb_in *in, const char *path, bool fix) {
    aof_reader commands = {.in = in};
    aof_step step;
    while ((step = aof_reader_next(&commands)) == AOF_COMMAND) continue;
    aof_reader_free(&commands);
    if (step == AOF_DAMAGED) printf("0x%16" PRIx64 ": %s\n", in->failed_at, in->problem);
    if (step == AOF_CUT) {
        printf("0x%16" PRIx64 ": %s\n", commands.offset,
               commands.cut_at > commands.offset ? "Reached EOF before reading EXEC for MULTI"
                                                 : "Reached EOF inside a command, or in zeros");
    }
    printf("AOF analyzed: size=%" PRIu64 ", ok_up_to=%" PRIu64 ", diff=%" PRIu64 "\n", in->size, commands.offset,
           in->size - commands.offset);
    if (step == AOF_END) {
        puts("AOF is valid");
        return true;
    }
    if (in->fault == RDB_FAULT_IO) return false; /* the rest may be sound */
    if (fix) return offer_to_cut(path, in->size, commands.offset);
    puts("AOF is not valid. Use the --fix option to try fixing it.");
    return false;
}

static bool check_aof_file(const char *path, bool fix) {
    rdb_in in;
    if (!open_input(&in, path)) return false;
    bool sound = true;
    if (rdb_has_signature(&in)) {
        puts("The AOF appears to start with an RDB preamble.\nChecking the RDB preamble to start:");
        sound = check_snapshot(&in, path);
        puts(sound ? "RDB preamble is OK, proceeding with AOF tail..."
                   : "RDB preamble of AOF file is not sane, aborting.");
    }
    sound = sound && check_commands(&in, path, fix);
    rdb_in_close(&in);
    return sound;
}

/* Only the last part can be fixed: cutting an earlier one would leave a hole in the history. */
static bool check_manifest(const char *path, bool fix) {
    aof_parts parts = {0};
    buf problem = {0};
    bool sound = aof_parts_read(&parts, path, &problem);
    if (!sound) printf("Invalid AOF manifest %s: %s\n", path, buf_text(&problem));
    for (size_t i = 0; sound && i < parts.count; i++) {
        printf("Checking %s\n", parts.paths[i]);
        sound = check_aof_file(parts.paths[i], fix && i == parts.count - 1);
    }
    aof_parts_free(&parts);
    buf_free(&problem);
    return sound;
}

static bool check_aof(int argc, char **argv) {
    bool fix = argc == 3 && strcmp(argv[1], "--fix") == 0;
    if (argc != 2 && !fix) {
        printf("Usage: %s [--fix] <file.aof|file.manifest>\n", argv[0]);
        return false;
    }
    const char *path = argv[argc - 1];
    return slice_ends_with(slice_of(path), SLICE(".manifest")) ? check_manifest(path, fix) : check_aof_file(path, fix);
}

void persist_run_check_tool(int argc, char **argv) {
    const char *slash = strrchr(argv[0], '/'), *name = slash ? slash + 1 : argv[0];
    if (strstr(name, "redis-check-rdb")) exit(check_rdb(argc, argv) ? 0 : 1);
    if (strstr(name, "redis-check-aof")) exit(check_aof(argc, argv) ? 0 : 1);
}
