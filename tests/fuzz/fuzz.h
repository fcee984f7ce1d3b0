/* Feeds the readers garbled data, under AddressSanitizer and UndefinedBehaviorSanitizer.
 *
 * Checksums would stop nearly every change at the door, so a round makes up plausible data and
 * garbles it before it gets its checksum. A round runs in an empty folder. It returns whether its
 * reader got far, so that a fuzzer which only ever sees refusals fails.
 */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdio.h>

#include "libformat/reader.h"
#include "libformat/writer.h"

bool fuzz_rank(void);
bool fuzz_record(void);
bool fuzz_files(void);
bool fuzz_notes(void);
bool fuzz_pack(void);
bool fuzz_binary(void);
bool fuzz_trace(void);

/* A number below `limit`, or any number if that is 0. */
uint64_t fuzz_below(uint64_t limit);
#define FUZZ_PICK(array) (array)[fuzz_below(COUNT_OF(array))]

/* Mostly small, or at the edge of a type. */
uint64_t fuzz_number(void);
void fuzz_garble(void *data, size_t size);
void fuzz_write_file(const char *path, const void *data, size_t size);

/* Stands for the names, sizes and times of all in the round's folder, but for the paths that fit
 * one of the patterns, such as "./tree/kept*". NULL ends the list. */
uint64_t fuzz_digest_except(const char *const *patterns);

void fuzz_rank_fill(Writer *writer, bool is_garbled);
bool fuzz_rank_is_short(const RankFile *file);

/* Makes a record's folder `files`, about the files in the folder "real", which it also makes. */
void fuzz_files_write(const char *folder);

#endif
