/* A kernel that is short of memory, loaded with LD_PRELOAD. While the folder SOCKET_SHIM_DIR has a file named `accept`,
 * accept4 fails, and adds a byte to that file. While it has one named `watch`, epoll takes no new descriptor. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool fails(const char *operation, int error) {
    char path[PATH_MAX];
    const char *folder = getenv("SOCKET_SHIM_DIR");
    if (!folder) return false;
    snprintf(path, sizeof path, "%s/%s", folder, operation);
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0) return false;
    if (write(fd, "x", 1) != 1) abort();
    close(fd);
    errno = error;
    return true;
}

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *size, int flags) {
    return fails("accept", ENOBUFS) ? -1 : (int)syscall(SYS_accept4, fd, address, size, flags);
}

int epoll_ctl(int poller, int operation, int fd, struct epoll_event *event) {
    if (operation == EPOLL_CTL_ADD && fails("watch", ENOSPC)) return -1;
    return (int)syscall(SYS_epoll_ctl, poller, operation, fd, event);
}
