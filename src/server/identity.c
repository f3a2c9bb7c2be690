#include "server/identity.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/random.h"
#include "base/reader.h"
#include "config/settings.h"
#include "net/net.h"

enum { RUN_ID_DIGITS = 40, BUILD_ID_DIGITS = 16, NOTE_ALIGNMENT = 4 };

static char **arguments;
static char executable[PATH_MAX], first_directory[PATH_MAX];
static char run_id[RUN_ID_DIGITS + 1], build_id[BUILD_ID_DIGITS + 1] = "0000000000000000";
static int64_t started_at_us;

/* The kernel lays the arguments and then the environment out in one run, which is what it shows as the command line. */
static char *title_start, *arguments_end, *title_end;

static char **move_strings(char **strings) {
    size_t count = 0;
    while (strings[count]) count++;
    char **copies = (char **)mem_zalloc((count + 1) * sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        copies[i] = mem_strdup(strings[i]);
        if (strings[i] == title_end) title_end += strlen(strings[i]) + 1;
    }
    return copies;
}

static size_t padded(size_t size) { return (size + NOTE_ALIGNMENT - 1) / NOTE_ALIGNMENT * NOTE_ALIGNMENT; }

static void read_build_id(reader notes) {
    ElfW(Nhdr) note;
    while (reader_left(&notes) >= sizeof note) {
        memcpy(&note, reader_take(&notes, sizeof note).ptr, sizeof note);
        reader_take(&notes, padded(note.n_namesz));
        slice content = reader_take(&notes, padded(note.n_descsz));
        if (note.n_type == NT_GNU_BUILD_ID && content.len >= sizeof(uint64_t)) {
            snprintf(build_id, sizeof build_id, "%016" PRIx64, load_be64(content.ptr));
        }
    }
}

/* The first object is the program itself. */
static int find_build_id(struct dl_phdr_info *program, size_t size, void *context) {
    (void)size, (void)context;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
        const char *start = (const char *)(program->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_NOTE) read_build_id(reader_over((slice){start, segment->p_memsz}));
    }
    return 1;
}

char **identity_setup(int argc, char **argv) {
    if (argc < 1) exit(EXIT_FAILURE);
    title_start = title_end = argv[0];
    arguments = move_strings(argv);
    arguments_end = title_end;
    environ = move_strings(environ);
    program_invocation_name = program_invocation_short_name = arguments[0];
    if (!realpath("/proc/self/exe", executable)) snprintf(executable, sizeof executable, "%s", arguments[0]);
    if (!getcwd(first_directory, sizeof first_directory)) first_directory[0] = '\0';
    dl_iterate_phdr(find_build_id, NULL);
    random_hex(run_id, RUN_ID_DIGITS);
    started_at_us = clock_monotonic_us();
    return arguments;
}

const char *identity_build_id(void) { return build_id; }
const char *identity_run_id(void) { return run_id; }
const char *identity_executable(void) { return executable; }
int64_t identity_uptime_seconds(void) { return (clock_monotonic_us() - started_at_us) / 1000000; }

void identity_set_title(const char *name) {
    if (!settings.set_proc_title) return;
    memset(title_start, 0, (size_t)(arguments_end - title_start));
    snprintf(title_start, (size_t)(title_end - title_start), "%s %s:%" PRId64 "%s", name ? name : arguments[0],
             settings.bind_count ? settings.bind[0] : "*", net_main_port(),
             settings.sentinel_mode     ? " [sentinel]"
             : settings.cluster_enabled ? " [cluster]"
                                        : "");
}

void identity_execute_again(void) {
    if (chdir(first_directory) != 0) log_warning("Can't go back to '%s': %s", first_directory, strerror(errno));
    execv(executable, arguments);
    log_warning("Can't restart %s: %s", executable, strerror(errno));
    exit(EXIT_FAILURE);
}
