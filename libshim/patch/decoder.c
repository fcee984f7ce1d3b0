#include "libshim/patch/decoder.h"

#if defined(__x86_64__)

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdio.h>

static struct {
    ZydisDecoder minimal, full;
    __typeof__(&ZydisDecoderDecodeInstruction) skim;
    __typeof__(&ZydisDecoderDecodeFull) decode;
    __typeof__(&ZydisRegisterGetId) register_id;
} zydis;

/* Linking to Zydis would put its names ahead of a program's own copy. */
void shim_decoder_prepare(void)
{
    if (zydis.skim)
        return;
    char name[32];
    snprintf(name, sizeof name, "libZydis.so.%d.%d", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        base_fatal("mpirr needs Zydis on every host: %s", dlerror());
#define ZYDIS(function) ((__typeof__(&(function)))dlsym(library, #function))
    ZYDIS(ZydisDecoderInit)(&zydis.full, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    zydis.minimal = zydis.full;
    ZYDIS(ZydisDecoderEnableMode)(&zydis.minimal, ZYDIS_DECODER_MODE_MINIMAL, true);
    zydis.register_id = ZYDIS(ZydisRegisterGetId);
    zydis.decode = ZYDIS(ZydisDecoderDecodeFull);
    zydis.skim = ZYDIS(ZydisDecoderDecodeInstruction);
}

bool shim_decoder_skim(const uint8_t *bytes, size_t size, ZydisDecodedInstruction *decoded)
{
    return ZYAN_SUCCESS(zydis.skim(&zydis.minimal, NULL, bytes, size, decoded));
}

bool shim_decoder_decode(const uint8_t *bytes, size_t size, FullInstruction *full)
{
    return ZYAN_SUCCESS(zydis.decode(&zydis.full, bytes, size, &full->instruction, full->operands));
}

int8_t shim_decoder_register(ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_NONE || name == ZYDIS_REGISTER_RIP)
        return REGISTER_NONE;
    return zydis.register_id(name);
}

MemoryOperand shim_decoder_memory(const ZydisDecodedOperand *operand, Word next)
{
    Word origin = operand->mem.base == ZYDIS_REGISTER_RIP ? next : 0;
    return (MemoryOperand){origin + (Word)operand->mem.disp.value,
                           shim_decoder_register(operand->mem.base),
                           shim_decoder_register(operand->mem.index), operand->mem.scale};
}

#endif
