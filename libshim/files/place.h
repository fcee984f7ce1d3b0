/* Works out which file a path means.
 *
 * The kernel cannot be left to do that in a private tree: a link that the replay has made may lead
 * to a real folder, and a real link to a file that the replay has replaced. So a path is followed
 * one name at a time, through the layers. Without a tree there is only the real layer.
 */
#ifndef LIBSHIM_FILES_PLACE_H
#define LIBSHIM_FILES_PLACE_H

#include "libcontrol/tree.h"
#include "libshim/files/owner.h"

typedef struct {
    char path[PATH_MAX]; /* as the program knows it, but absolute and without links or dots */
    struct stat about;   /* zeroed if there is nothing */
    unsigned layers;     /* those that have something there, unless a mark hides it */
    Layer layer;         /* the one that counts: the top one, but for a folder the lowest */
    FileOwner owner;
    int error;        /* why the last name cannot be reached, or 0 */
    bool is_diverted; /* the path as it is spelt would lead the kernel elsewhere */
} Place;

/* `text` and `folder` are as for openat. An empty text means the descriptor itself. */
void shim_place_find(Place *place, int folder, const char *text, bool follows_last_link);

/* Where the file is that counts. */
void shim_place_locate(const Place *place, char *out);

/* A side defines this. If files are being kept, it gets each link on the way, and the first name
 * that is missing before the last. */
void shim_side_file_passed(const Place *place);

#endif
