#include "tools/reverse/condition.h"

#include "tools/reverse/registers.h"

/* clang-format off */
enum {
    ADD = 0x02, SUB, MUL, DIV_SIGNED, DIV_UNSIGNED, REM_SIGNED, REM_UNSIGNED, LSH, RSH_SIGNED,
    RSH_UNSIGNED, LOG_NOT = 0x0e, BIT_AND, BIT_OR, BIT_XOR, BIT_NOT, EQUAL, LESS_SIGNED,
    LESS_UNSIGNED, EXT, REF8, REF16, REF32, REF64, IF_GOTO = 0x20, GOTO, CONST8, CONST16, CONST32,
    CONST64, REG, END, DUP, POP, ZERO_EXT, SWAP, PICK = 0x32, ROT,
};
/* clang-format on */

enum { DEPTH = 64, SPARE = 3, WORD_BITS = 64, MOST_STEPS = 10000 };

typedef struct {
    const Condition *condition;
    size_t at;
    uint64_t stack[DEPTH + SPARE + 1];
    size_t top; /* SPARE when it is empty, so that a bad expression stays inside it */
} Machine;

static uint64_t operand(Machine *machine, int bytes)
{
    uint64_t value = 0;
    while (bytes-- && machine->at < machine->condition->size)
        value = value << 8 | machine->condition->code[machine->at++];
    return value;
}

static bool combine(int operation, uint64_t *a, uint64_t b)
{
    int64_t signed_a = (int64_t)*a;
    int64_t signed_b = (int64_t)b;
    if (operation >= DIV_SIGNED && operation <= REM_UNSIGNED && (b == 0 || signed_b == -1))
        return false;
    /* clang-format off */
    switch (operation) {
    case ADD: *a += b; break;
    case SUB: *a -= b; break;
    case MUL: *a *= b; break;
    case DIV_SIGNED: *a = (uint64_t)(signed_a / signed_b); break;
    case DIV_UNSIGNED: *a /= b; break;
    case REM_SIGNED: *a = (uint64_t)(signed_a % signed_b); break;
    case REM_UNSIGNED: *a %= b; break;
    case LSH: *a <<= b % WORD_BITS; break;
    case RSH_SIGNED: *a = (uint64_t)(signed_a >> b % WORD_BITS); break;
    case RSH_UNSIGNED: *a >>= b % WORD_BITS; break;
    case BIT_AND: *a &= b; break;
    case BIT_OR: *a |= b; break;
    case BIT_XOR: *a ^= b; break;
    case EQUAL: *a = *a == b; break;
    case LESS_SIGNED: *a = signed_a < signed_b; break;
    case LESS_UNSIGNED: *a = *a < b; break;
    default: return false;
    }
    /* clang-format on */
    return true;
}

static bool execute(Machine *machine, int operation, const Process *process)
{
    uint64_t *top = &machine->stack[machine->top];
    uint64_t value = *top;
    if (operation >= CONST8 && operation <= CONST64) {
        machine->stack[++machine->top] = operand(machine, 1 << (operation - CONST8));
    } else if (operation >= REF8 && operation <= REF64) {
        size_t size = (size_t)1 << (operation - REF8);
        *top = 0;
        return reverse_process_read(process, value, top, size) == size;
    } else if (operation == REG) {
        return reverse_registers_general(&process->registers, operand(machine, 2),
                                         &machine->stack[++machine->top]);
    } else if (operation == EXT || operation == ZERO_EXT) {
        uint64_t shift = (WORD_BITS - operand(machine, 1)) % WORD_BITS;
        *top = operation == EXT ? (uint64_t)((int64_t)(value << shift) >> shift)
                                : value << shift >> shift;
    } else if (operation == LOG_NOT || operation == BIT_NOT) {
        *top = operation == LOG_NOT ? !value : ~value;
    } else if (operation == GOTO || operation == IF_GOTO) {
        uint64_t target = operand(machine, 2);
        machine->top -= operation == IF_GOTO;
        machine->at = operation == GOTO || value ? target : machine->at;
    } else if (operation == DUP || operation == PICK) {
        uint64_t depth = operation == PICK ? operand(machine, 1) : 0;
        if (depth > machine->top)
            return false;
        machine->stack[++machine->top] = *(top - depth);
    } else if (operation == SWAP || operation == ROT) {
        top[0] = top[-1];
        top[-1] = operation == ROT ? top[-2] : value;
        top[-2] = operation == ROT ? value : top[-2];
    } else {
        machine->top--;
        return operation == POP || combine(operation, top - 1, value);
    }
    return true;
}

bool reverse_condition_holds(const Condition *condition, const Process *process)
{
    Machine machine = {.condition = condition, .top = SPARE};
    for (int steps = 0; steps < MOST_STEPS && machine.top - SPARE < DEPTH; steps++) {
        int operation = (int)operand(&machine, 1);
        if (operation == END)
            return machine.stack[machine.top];
        if (!execute(&machine, operation, process))
            break;
    }
    return true;
}
