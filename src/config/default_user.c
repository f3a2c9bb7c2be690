#include "config/default_user.h"

#include <sha2.h>

static bool seen;
static char password_hash[SHA256_DIGEST_STRING_LENGTH]; /* "" for nopass */

static bool read_user(const setting *row, directive *line) {
    (void)row;
    enum { ON = 1, PASSWORD = 2, KEYS = 4, COMMANDS = 8, ALL = ON | PASSWORD | KEYS | COMMANDS };
    unsigned granted = 0;
    bool plain = slice_equal(line->words[0], SLICE("default"));
    for (size_t i = 1; plain && i < line->count; i++) {
        slice word = line->words[i];
        bool is_hash = word.len == sizeof password_hash && word.ptr[0] == '#';
        if (is_hash || slice_is(word, "nopass")) {
            plain = !(granted & PASSWORD);
            granted |= PASSWORD;
            strcpy(password_hash, is_hash ? word.ptr + 1 : "");
        } else if (slice_is(word, "on") || slice_is(word, "~*") || slice_is(word, "+@all")) {
            granted |= word.ptr[0] == '~' ? KEYS : word.ptr[0] == '+' ? COMMANDS : ON;
        } else {
            plain = slice_is(word, "&*") || slice_is(word, "sanitize-payload") || slice_is(word, "alldbs");
        }
    }
    seen = true;
    return (plain && granted == ALL) ||
           directive_refuse(line, "'user' is supported only for a default user that may do everything");
}

static void add_nothing(const setting *row, buf *out) { (void)row, (void)out; }

const setting_kind kind_default_user = {1, SIZE_MAX, .read = read_user, .get = add_nothing, .write = add_nothing};

bool default_user_agrees(buf *report) {
    char wanted[sizeof password_hash] = "";
    if (*settings.requirepass) SHA256Data((const uint8_t *)settings.requirepass, strlen(settings.requirepass), wanted);
    if (!seen || strcmp(wanted, password_hash) == 0) return true;
    buf_add_text(report, "\n*** FATAL CONFIG FILE ERROR ***\n'user default' is supported only with the password of "
                         "requirepass, or with nopass if there is none\n");
    return false;
}
