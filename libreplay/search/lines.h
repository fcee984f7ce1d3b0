/* Finds the write that ends a line of the rank's standard output or error. */
#ifndef LIBREPLAY_SEARCH_LINES_H
#define LIBREPLAY_SEARCH_LINES_H

void search_lines_open(void);

#endif
