/* An ACL file. Whatever loads must be saved as a file that loads to the same users. */
#include "acl/users.h"
#include "base/panic.h"
#include "data_driver.h"
#include "exec/access.h"
#include "resp/encode.h"

static bool load_and_describe(slice text, bool grants_channels, buf *description) {
    user_set users = {0};
    buf problem = {0};
    bool loaded = users_declare_file(&users, text, &(acl_context){access_catalog, grants_channels}, &problem);
    for (size_t i = 0; loaded && i < users.count; i++) {
        access_check(users.items[i], command_find(SLICE("copy")), WORDS(SLICE("copy"), SLICE("a"), text));
        user_describe(users.items[i], description);
        buf_add_char(description, '\n');
    }
    users_free(&users);
    buf_free(&problem);
    return loaded;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    buf first = {0}, second = {0};
    data_reset();
    if (load_and_describe((slice){(const char *)data, size}, false, &first)) {
        require(load_and_describe(buf_slice(&first), true, &second));
        require(slice_equal(buf_slice(&first), buf_slice(&second)));
    }
    buf_free(&first);
    buf_free(&second);
    return 0;
}
