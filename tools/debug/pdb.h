/* Runs a Python rank alone under pdb, on the user's terminal. */
#ifndef TOOLS_DEBUG_PDB_H
#define TOOLS_DEBUG_PDB_H

#include "tools/solo/solo.h"

/* This process becomes the rank. It returns only after a remark. */
void debug_pdb_exec(SoloSpec spec);

#endif
