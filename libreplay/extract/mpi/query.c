#include "libreplay/extract/mpi/query.h"

#include <stdlib.h>
#include <sys/param.h>

#include "libbase/map.h"
#include "libshim/mpi/collective.h"

/* A capture forgets which answers it has stored once there are this many, and may repeat them. */
enum { MAX_REMEMBERED = 1 << 16, MAX_ANSWER = 1 << 28, UNWRITTEN = INT_MIN };

typedef enum { GROUP_NULL, GROUP_EMPTY, GROUP_OTHER } GroupKind;

typedef struct {
    size_t size;
    uint8_t bytes[];
} Answer;

static void set_identity(char role, Word handle, uint64_t identity)
{
    base_map_put(&extract.queries.identities, handle, (uint64_t)role)->number = identity;
}

void extract_identify(char role, Word handle)
{
    set_identity(role, handle, ++extract.queries.last_identity);
}

/* For a question about a communicator whose answer is one int. */
static int ask_int(CallId id, Word comm)
{
    int answer = 0;
    extract_query(&(Call){id, .args = {comm, (Word)&answer}});
    return answer;
}

/* The capture asks what any program may come to ask, once a line is added to print it. */
void extract_query_open(const Call *call)
{
    shim_mpi.collectives.inquire = extract_query;
    if (call->id == CALL_MPI_Session_init)
        return;
    extract_identify('c', WORD(MPI_COMM_WORLD));
    extract_identify('c', WORD(MPI_COMM_SELF));
    ask_int(CALL_MPI_Comm_rank, WORD(MPI_COMM_WORLD));
    ask_int(CALL_MPI_Comm_size, WORD(MPI_COMM_WORLD));
}

/* Every kind of handle has the width of a group's. */
static int64_t identity_of(char role, Word argument)
{
    MPI_Group handle = HANDLE(MPI_Group, argument);
    if (role == 'e' && handle == MPI_GROUP_EMPTY)
        return -1;
    return (int64_t)(uintptr_t)base_map_get(&extract.queries.identities, WORD(handle),
                                            (uint64_t)role);
}

/* MPI may give equal groups one handle or several, so a group's identity is its members. */
static uint64_t hash_members(MPI_Group group)
{
    int size;
    REAL(MPI_Group_size)(group, &size);
    int *ranks = base_alloc(2 * (size_t)size, sizeof *ranks);
    for (int i = 0; i < size; i++)
        ranks[i] = i;
    REAL(MPI_Group_translate_ranks)(group, size, ranks, shim_mpi.world.group, ranks + size);
    uint64_t hash = base_hash_bytes(ranks + size, (size_t)size * sizeof *ranks);
    free(ranks);
    return hash >> 2 | 1;
}

static void exchange_group(Note *note, MPI_Group *group)
{
    GroupKind kind = GROUP_OTHER;
    if (!note->reading && (*group == MPI_GROUP_NULL || *group == MPI_GROUP_EMPTY))
        kind = *group == MPI_GROUP_NULL ? GROUP_NULL : GROUP_EMPTY;
    kind = (GroupKind)extract_size(note, kind, GROUP_OTHER);
    if (kind != GROUP_OTHER) {
        *group = kind == GROUP_NULL ? MPI_GROUP_NULL : MPI_GROUP_EMPTY;
        return;
    }
    int64_t identity = extract_number(note, note->reading ? 0 : (int64_t)hash_members(*group));
    if (note->reading)
        REAL(MPI_Group_incl)(shim_mpi.world.group, 1, &(int){0}, group);
    set_identity('e', WORD(*group), (uint64_t)identity | 1);
}

static void exchange_info(Note *note, MPI_Info *info)
{
    int count = 0;
    if (note->reading)
        REAL(MPI_Info_create)(info);
    else
        REAL(MPI_Info_get_nkeys)(*info, &count);
    extract_int(note, &count);
    for (int i = 0; i < count; i++) {
        char key[MPI_MAX_INFO_KEY + 1];
        char value[MPI_MAX_INFO_VAL + 1] = "";
        if (!note->reading) {
            REAL(MPI_Info_get_nthkey)(*info, i, key);
            REAL_WORDS(MPI_Info_get, WORD(*info), (Word)key, MPI_MAX_INFO_VAL, (Word)value,
                       (Word)(int[1]){0});
        }
        extract_text(note, key, sizeof key);
        extract_text(note, value, sizeof value);
        if (note->reading && *value)
            REAL(MPI_Info_set)(*info, key, value);
    }
}

void extract_outputs(Note *note, Call *call)
{
    static const bool is_output[UCHAR_MAX + 1] = {
        ['F'] = true, ['V'] = true, ['x'] = true, ['K'] = true,
        ['L'] = true, ['Z'] = true, ['E'] = true, ['I'] = true};
    const char *roles = format_call_info(call->id)->roles;
    for (const char *role = roles; *role; role++) {
        if (!is_output[(unsigned char)*role])
            continue;
        void *output = shim_pointer(call->args[role - roles]);
        if (!extract_number(note, output != NULL))
            continue;
        if (!output)
            extract_fail("%s has a null pointer for a result.", format_call_name(call->id));
        if (*role == 'L')
            *(int64_t *)output = extract_number(note, note->reading ? 0 : *(int64_t *)output);
        else if (*role == 'Z')
            extract_text(
                note, output, /* NOLINTNEXTLINE(bugprone-branch-clone): equal in some MPIs */
                call->id == CALL_MPI_Error_string ? MPI_MAX_ERROR_STRING : MPI_MAX_PROCESSOR_NAME);
        else if (*role == 'E')
            exchange_group(note, output);
        else if (*role == 'I')
            exchange_info(note, output);
        else
            extract_int(note, output);
    }
}

int extract_result(Note *note, const Call *call, int result)
{
    extract_int(note, &result);
    if (result == MPI_SUCCESS)
        return result;
    Raised *raised = &shim_thread.raised;
    int64_t number = extract_number(
        note, raised->pending ? (int64_t)shim_comm(HANDLE(MPI_Comm, raised->comm))->number : -1);
    if (note->reading) {
        const Comm *comm = shim_comm_numbered((uint32_t)number);
        *raised =
            (Raised){number >= 0, call->id, result, WORD(comm ? comm->handle : shim_comm_any())};
    }
    return result;
}

/* The length of the call's arrays: the largest of its roles k. */
static size_t array_length(Call *call)
{
    const char *roles = format_call_info(call->id)->roles;
    int length = 0;
    for (size_t i = 0; roles[i]; i++)
        if (roles[i] == 'k')
            length = MAX(length, (int)call->args[i]);
    if (call->id == CALL_MPI_Cart_rank)
        length = ask_int(CALL_MPI_Cartdim_get, call->args[0]);
    return (size_t)length;
}

static void spell_question(Note *question, const Call *call, size_t length)
{
    const char *roles = format_call_info(call->id)->roles;
    question->size = 0;
    extract_number(question, call->id);
    for (size_t i = 0; roles[i]; i++) {
        Word word = call->args[i];
        if (roles[i] == 'c' || roles[i] == 'e' || roles[i] == 'w')
            extract_number(question, identity_of(roles[i], word));
        else if (roles[i] == 'v' || roles[i] == 'k')
            extract_number(question, (int)word);
        else if (roles[i] == 'z' && word)
            extract_text(question, shim_pointer(word), SIZE_MAX);
        else if ((roles[i] == 'a' || roles[i] == 'y') && word)
            for (size_t j = 0; j < length * (roles[i] == 'y' ? 3 : 1); j++)
                extract_number(question, ((const int *)shim_pointer(word))[j]);
    }
}

static bool is_array(Word argument)
{
#if defined(OPEN_MPI) || defined(MPI_ABI_VERSION)
    return argument > (Word)MPI_WEIGHTS_EMPTY && argument > (Word)MPI_UNWEIGHTED;
#else
    return argument && argument != *(const Word *)shim_bind_symbol("MPI_UNWEIGHTED") &&
           argument != *(const Word *)shim_bind_symbol("MPI_WEIGHTS_EMPTY");
#endif
}

/* MPI may fill only the start of an array, so it gets arrays in which that shows. */
static int ask_mpi(const Call *call, size_t length, int *arrays[CALL_MAX_ARITY])
{
    const char *roles = format_call_info(call->id)->roles;
    Call changed = *call;
    for (size_t i = 0; roles[i]; i++) {
        if (roles[i] != 'A' || !is_array(call->args[i]))
            continue;
        arrays[i] = base_alloc(length + 1, sizeof(int));
        for (size_t j = 0; j <= length; j++)
            arrays[i][j] = UNWRITTEN;
        changed.args[i] = (Word)arrays[i];
    }
    return shim_forward(&changed);
}

static void exchange_array(Note *note, Word argument, const int *values, size_t length)
{
    size_t count = 0;
    while (values && values[count] != UNWRITTEN)
        count++;
    count = extract_size(note, count, length);
    bool wanted = count > 0 && is_array(argument);
    for (size_t i = 0; i < count; i++) {
        int value = (int)extract_number(note, values ? values[i] : 0);
        if (wanted)
            ((int *)shim_pointer(argument))[i] = value;
    }
}

/* The place of a predefined attribute's value, or NULL for any other key. */
static int *attribute_home(int key)
{
    static const int keys[] = {MPI_TAG_UB,          MPI_HOST,          MPI_IO,
                               MPI_WTIME_IS_GLOBAL, MPI_UNIVERSE_SIZE, MPI_APPNUM};
    _Static_assert(COUNT_OF(keys) == PREDEFINED_ATTRIBUTES, "each has a place");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i] == key)
            return &extract.queries.attributes[i];
    return NULL;
}

static int exchange_answer(Note *answer, Call *call, size_t length)
{
    int *arrays[CALL_MAX_ARITY] = {0};
    int result = answer->reading ? MPI_SUCCESS : ask_mpi(call, length, arrays);
    result = extract_result(answer, call, result);
    if (result == MPI_SUCCESS)
        extract_outputs(answer, call);
    const char *roles = format_call_info(call->id)->roles;
    for (size_t i = 0; roles[i]; i++) {
        if (result == MPI_SUCCESS && roles[i] == 'A')
            exchange_array(answer, call->args[i], arrays[i], length);
        if (result == MPI_SUCCESS && roles[i] == 'j' && *(int *)shim_pointer(call->args[i + 1])) {
            int **value = shim_pointer(call->args[i]);
            if (answer->reading)
                *value = attribute_home((int)call->args[i - 1]);
            int number = (int)extract_number(answer, **value);
            if (answer->reading)
                **value = number;
        }
        free(arrays[i]);
    }
    return result;
}

static void store(const Note *question, uint64_t key, const Note *answer)
{
    if (extract.queries.answers.count == MAX_REMEMBERED)
        base_map_clear(&extract.queries.answers);
    base_map_put(&extract.queries.answers, key, question->size)->number = 1;
    const Note *parts[] = {question, answer};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        extract_move_number(SECTION_ANSWERS, parts[i]->size);
        extract_move(SECTION_ANSWERS, parts[i]->data, parts[i]->size);
    }
}

static Answer *load_part(void)
{
    size_t size = extract_move_number(SECTION_ANSWERS, 0);
    if (size > MAX_ANSWER)
        extract_fail_corrupt();
    Answer *part = base_resize(NULL, 1, sizeof *part + size);
    part->size = size;
    extract_move(SECTION_ANSWERS, part->bytes, size);
    return part;
}

void extract_query_load(void)
{
    while (format_section_fill(&extract.readers[SECTION_ANSWERS], 1)) {
        Answer *question = load_part();
        Answer *answer = load_part();
        MapEntry *entry =
            base_map_put(&extract.queries.answers, base_hash_bytes(question->bytes, question->size),
                         question->size);
        free(entry->pointer);
        entry->pointer = answer;
        free(question);
    }
}

int extract_query(Call *call)
{
    Note *question = &extract.queries.question;
    Note *answer = &extract.queries.answer;
    const Word *attribute = shim_call_arg(call, 'j');
    if (attribute && !attribute_home((int)attribute[-1]))
        return shim_forward(call);
    size_t length = array_length(call);
    spell_question(question, call, length);
    uint64_t key = base_hash_bytes(question->data, question->size);
    const Answer *known = base_map_get(&extract.queries.answers, key, question->size);
    if (extract.serving && !known && call->id == CALL_MPI_Error_string)
        return shim_forward(call);
    if (extract.serving && !known)
        extract_fail("In the job, the rank never called %s with these arguments.",
                     format_call_name(call->id));
    answer->size = 0;
    answer->reading = extract.serving;
    if (answer->reading)
        answer->in = (Bytes){known->bytes, known->bytes + known->size, false};
    int result = exchange_answer(answer, call, length);
    if (!known)
        store(question, key, answer);
    return result;
}
