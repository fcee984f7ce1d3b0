#include "libformat/input.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

void format_input_sum_add(InputSum *sum, const void *data, size_t size)
{
    sum->crc = (uint32_t)crc32(sum->crc, data, (uInt)size);
    sum->size += (long long)size;
}

bool format_input_sum_add_file(InputSum *sum, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    char data[65536];
    ssize_t size;
    while ((size = read(fd, data, sizeof data)) > 0)
        format_input_sum_add(sum, data, (size_t)size);
    close(fd);
    return size == 0;
}
