/* Archives, and the programs and libraries that go into one. */
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "libformat/journal.h"
#include "tests/fuzz/fuzz.h"
#include "tools/pack/binary.h"
#include "tools/util/unpack.h"

/* Of a tar header. */
enum { TAR_BLOCK = 512, AT_SIZE = 124, AT_SUM = 148, AT_TYPE = 156, AT_LINK = 157, AT_MAGIC = 257 };

enum { MOST_ENTRIES = 8, MOST_DATA = 2 * TAR_BLOCK };

/* Deep enough to keep any escape within the round's folder. */
#define TARGET "./1/2/target"

static uint8_t *put_entry(uint8_t *out, const char *name, char type, const void *data, size_t size)
{
    char *header = (char *)out;
    snprintf(header, 100, "%s", name);
    snprintf(header + AT_SIZE, 12, "%011o", (unsigned)size);
    header[AT_TYPE] = type;
    strcpy(header + AT_MAGIC, "ustar  ");
    if (type == '1' || type == '2')
        strcpy(header + AT_LINK, "../..");
    /* Not the first byte, which could make the name absolute. */
    if (fuzz_below(20) == 0)
        fuzz_garble(header + 1, fuzz_below(2) ? AT_MAGIC : strlen(name));
    memset(header + AT_SUM, ' ', 8);
    unsigned sum = 0;
    for (int i = 0; i < TAR_BLOCK; i++)
        sum += out[i];
    snprintf(header + AT_SUM, 8, "%06o", sum & 0777777);
    memcpy(out + TAR_BLOCK, data, size);
    return out + TAR_BLOCK + (size + TAR_BLOCK - 1) / TAR_BLOCK * TAR_BLOCK;
}

static size_t make_names(uint8_t *out)
{
    static const char *const paths[] = {"/lib/a", "/lib/a/b", "/root/x/y", "/lib", "/", "/../../a"};
    static const char *const copies[] = {"0", "0", "0", "0", "1", "../job", "..", ""};
    size_t size = 0;
    for (uint64_t count = fuzz_below(4); count > 0; count--) {
        JournalEntry entry = {.path = FUZZ_PICK(paths)};
        entry.extra = FUZZ_PICK(copies);
        entry.extra_size = fuzz_below(20) ? strlen(entry.extra) + 1 : 0;
        size += format_journal_pack(&entry, out + size);
    }
    return size;
}

static uint8_t *put_odd_entry(uint8_t *out)
{
    static const char *const names[] = {
        "record/files/0", "record/../../a",    "../a",         "record/files/../../../a",
        "record",         "record/job-2/../a", "record/job-2", "record/..",
        "record/files",   "software/a"};
    static const char *const texts[] = {"../a", "13 path=../a\n", "20 size=99999999999\n",
                                        "22 GNU.sparse.map=0,1\n", "14 linkpath=a\n"};
    static const char types[] = "000123567DKLSVgx";
    const char *name = FUZZ_PICK(names);
    const char *text = FUZZ_PICK(texts);
    return put_entry(out, name, FUZZ_PICK(types), text, strlen(text));
}

static size_t make_tar(uint8_t *tar)
{
    static const char *const names[] = {"record/files/0", PACK_NAMES, "record/job",
                                        "record/rank-0.mpirr", "record/job-2/rank-0.mpirr"};
    uint8_t data[MOST_DATA] = {0};
    uint8_t *out = tar + (size_t)2 * TAR_BLOCK;
    unsigned long long entries = fuzz_below(COUNT_OF(names) + 1);
    unsigned long long bytes = 0;
    size_t odd = fuzz_below(2 * COUNT_OF(names));
    for (size_t i = 0; i < entries; i++) {
        size_t size = i == 1 ? make_names(data) : fuzz_below(sizeof data);
        if (i == odd)
            out = put_odd_entry(out);
        out = put_entry(out, names[i], '0', data, size);
        bytes += size;
    }
    if (fuzz_below(8) == 0)
        *(fuzz_below(2) ? &entries : &bytes) = fuzz_number();
    char *head = base_format(PACK_HEAD_FORMAT, entries, bytes);
    size_t size = strlen(head);
    if (fuzz_below(20) == 0)
        fuzz_garble(head, size);
    put_entry(tar, PACK_HEAD, '0', head, size);
    free(head);
    return (size_t)(out - tar) + (size_t)2 * TAR_BLOCK;
}

static void garble_file(const char *path, off_t offset, size_t size)
{
    uint8_t *bytes = base_alloc(size, 1);
    int fd = open(path, O_RDWR);
    base_read_at(fd, bytes, size, offset);
    fuzz_garble(bytes, size);
    lseek(fd, offset, SEEK_SET);
    base_write_all(fd, bytes, size);
    close(fd);
    free(bytes);
}

bool fuzz_pack(void)
{
    uint8_t tar[(MOST_ENTRIES + 2) * (TAR_BLOCK + MOST_DATA)] = {0};
    size_t size = make_tar(tar);
    gzFile file = gzopen("pack", "wb1");
    gzwrite(file, tar, (unsigned)(fuzz_below(20) ? size : fuzz_below(size)));
    gzclose(file);
    struct stat about;
    if (fuzz_below(20) == 0 && stat("pack", &about) == 0)
        garble_file("pack", 0, (size_t)about.st_size);

    static const char *const own[] = {TARGET "/record*", TARGET "/software*", TARGET "/names",
                                      NULL};
    base_make_folder(TARGET);
    uint64_t before = fuzz_digest_except(own);
    bool is_whole = tool_pack_unpack("pack", TARGET);
    if (fuzz_digest_except(own) != before)
        base_fatal("unpacking changed something outside its folder");
    return is_whole;
}

/* Garbles sections of a sample, or their headers; of a long one, only the start. */
bool fuzz_binary(void)
{
    enum { START = 256 };
    const char *sample = getenv("SAMPLE_BINARY");
    int from = sample ? open(sample, O_RDONLY) : -1;
    int to = open("binary", O_RDWR | O_CREAT, 0600);
    ElfW(Ehdr) head;
    if (from < 0 || !base_path_copy(from, to, lseek(from, 0, SEEK_END), NULL) ||
        !base_read_at(from, &head, sizeof head, 0))
        base_fatal("SAMPLE_BINARY must name a program or library");
    for (int i = 0; i < 4; i++) {
        ElfW(Shdr) section;
        off_t at = (off_t)(head.e_shoff + fuzz_below(head.e_shnum) * sizeof section);
        base_read_at(from, &section, sizeof section, at);
        if (fuzz_below(2))
            garble_file("binary", at, sizeof section);
        else
            garble_file("binary", (off_t)section.sh_offset, 1 + fuzz_below(START));
    }
    close(from);
    close(to);
    BinaryFacts facts;
    char *path = realpath("binary", NULL);
    pack_binary_read(&facts, path);
    bool is_deep = facts.needed.count;
    pack_binary_free(&facts);
    free(path);
    return is_deep;
}
