#include "metrics/http_library.h"

#include <dlfcn.h>

#include "base/log.h"

http_library mhd;

#define AND_FOUND(name) &&(mhd.name = (__typeof__(mhd.name))dlsym(library, "MHD_" #name))

bool http_library_load(void) {
    void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW | RTLD_LOCAL);
    if (library HTTP_FUNCTIONS(AND_FOUND)) return true;
    log_warning("metrics-port needs libmicrohttpd: %s", dlerror());
    return false;
}
