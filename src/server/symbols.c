#include "server/symbols.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *map_program(void) {
    struct stat status;
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return NULL;
    void *bytes =
        fstat(fd, &status) == 0 ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    close(fd);
    return bytes == MAP_FAILED ? NULL : bytes;
}

const char *symbols_name_at(const void *address) {
    static const char *file;
    if (!file) file = map_program();
    if (!file) return NULL;
    const ElfW(Ehdr) *header = (const void *)file;
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    uintptr_t in_file = (uintptr_t)address - (getauxval(AT_ENTRY) - header->e_entry);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
        for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols; i++) {
            if (ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC || in_file - symbols[i].st_value >= symbols[i].st_size)
                continue;
            return file + sections[table->sh_link].sh_offset + symbols[i].st_name;
        }
    }
    return NULL;
}
