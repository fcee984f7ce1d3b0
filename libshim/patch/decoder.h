/* Decodes one x86-64 instruction, with Zydis. */
#ifndef LIBSHIM_PATCH_DECODER_H
#define LIBSHIM_PATCH_DECODER_H

#if defined(__x86_64__)

#include <Zydis/Decoder.h>

#include "libshim/patch/operand.h"

/* Ends the process if Zydis is not installed. */
void shim_decoder_prepare(void);

/* Quick, and gives only the mnemonic, the length and the raw fields. False if there is no
 * instruction. */
bool shim_decoder_skim(const uint8_t *bytes, size_t size, ZydisDecodedInstruction *decoded);

typedef struct {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} FullInstruction;

/* False if there is no instruction. */
bool shim_decoder_decode(const uint8_t *bytes, size_t size, FullInstruction *full);

/* REGISTER_NONE for none, and for %rip. */
int8_t shim_decoder_register(ZydisRegister name);

/* `next` is the address that follows the instruction. */
MemoryOperand shim_decoder_memory(const ZydisDecodedOperand *operand, Word next);

#endif

#endif
