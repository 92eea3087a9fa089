// Lowers a syntax tree to a Program, by running the formula with whatever is known before any draw.
//
// Known numbers fold, lists become stores, calls are inlined and short loops are unrolled. Two
// choices keep the generated code small and reusable: a constant stays an argument, and a long loop
// stays a loop. Every number remembers the choices that it depends on, as its `sources`. When a
// length turns out to need one of them, that choice is pinned (the constant is built in, the loop
// unrolled) and, if code has already come of it, lowering starts again.
#pragma once

#include "formula/failure.h"
#include "formula/formula.h"
#include "formula/syntax.h"

// Constants share the low half of the bits, and loops the high half.
typedef uint64_t Sources;
#define FROM_DRAW ((Sources)1 << 63) // nothing can make it known
#define FROM_COPY ((Sources)1 << 62) // a long list was copied in a loop

typedef struct {
    bool known;
    bool wide; // a temporary that stays float64: a counter, an index or a weight
    int temporary;
    double value;
    Sources sources;
} Number;

// A stretch of code that may be skipped or repeated. What is learnt in it holds only in it.
typedef struct Region Region;
struct Region {
    Region *parent;
    bool closed;
    bool certain; // a block that nothing has left early, which is then one with its parent
    Sources sources;
};

typedef struct {
    Number number;
    const Region *region;
    size_t time;
} Knowledge;

typedef struct {
    int index, size;
    bool wide;
    Knowledge *cells;     // what each cell is known to hold
    size_t forgotten_at;  // knowledge older than this is void
    Sources sources;      // of all that was put into it
    const double *values; // of a list that never changes, which lives in the table
    int table_offset;     // -1 until it is indexed at run time
} Store;

// A list's type. That of a number is NULL. Nested lists are laid out flat.
typedef struct Type Type;
struct Type {
    int length, size, depth;
    const Type *item;   // of every item, unless
    const Type **items; // they differ
    int *offsets;       // and then where each starts
};

typedef struct Variable Variable;
typedef struct Definition Definition;

// A persistent set of variables, or of pairs of them.
typedef struct Link Link;
struct Link {
    Variable *variable, *other;
    const Link *next;
    int count;
};

typedef enum { VALUE_NOTHING, VALUE_NUMBER, VALUE_LIST, VALUE_FUNCTION } ValueKind;

// A list is a view of a store, which is read only when an item is asked for.
typedef struct {
    ValueKind kind;
    Number number; // for a list, where in the store it starts
    const Type *type;
    Store *store;
    bool fresh;          // it is all of a store that nothing else refers to
    const Link *origins; // the names by which it, or a list in it, can be reached
    Definition *definition;
} Value;

struct Variable {
    Text name;
    int bindings;  // statements that assign to the name
    bool changes;  // some statement assigns to an item
    bool is_alias; // it stands for `value` itself, and has no store of its own
    Value value;   // where it lives; VALUE_NOTHING until first assigned
};

typedef struct Scope Scope;
struct Scope {
    Scope *parent;
    Variable **variables;
    int count;
    int list_items; // that its variables hold
};

struct Definition {
    const Node *node;
    Scope *scope;
    Value *defaults;
    bool running;
};

// What holds on every path to this point of the formula.
typedef struct {
    bool reachable;
    const Link *assigned;
    const Link *aliases; // pairs that may share a list
} Flow;

// Where break, continue or return goes.
typedef struct {
    int instruction;
    Region *region;
    Flow flow; // of the paths that left early
} Block;

typedef struct {
    Block *end;
    Value result;
    int returns;
} Call;

typedef struct Carried Carried;
struct Carried {
    Store *store;
    Carried *next;
};

typedef struct {
    Workspace *workspace;
    json_t *constants;
    bool single;
    Sources pinned;
    bool start_again;
} Setting;

// Where in the formula lowering stands. Calls and loops set it, and put it back.
typedef struct {
    Scope *scope;
    Call *call;
    Block *loop_end, *turn_end;
    int loops, rolled_loops; // around this point; the first counts within the function only
    double copies;           // of this code, that unrolling makes
    double most_turns, typical_turns;
} Context;

typedef struct {
    Setting *setting;
    Workspace *workspace;
    const Node *formula;
    Context context;
    Flow flow;
    Region *region;
    size_t time;
    int depth, list_items;

    Scope constants;  // those that were used
    Store *weight;    // of the sample, from over()
    Carried *carried; // stores without a name that loops change
    const Link *changed_by_calls;
    Variable twice;      // stands among the origins of a list that holds one list twice
    Variable other_name; // likewise, of one that was assigned to two targets at once

    Instruction *instructions;
    Store **stores;
    double *table;
    int instruction_count, store_count, table_size;
    double steps, draws, cost, quantile_cost;
    bool has_open_loop; // whose count depends on draws
} Compiler;

#define refuse(compiler, node, ...) refuse_at((compiler)->workspace, (node)->place, __VA_ARGS__)

static inline Number known(double value) {
    return (Number){.known = true, .value = value};
}

static inline Value number_value(Number number) {
    return (Value){.kind = VALUE_NUMBER, .number = number};
}

static inline int size_of(const Type *type) {
    return type ? type->size : 1;
}

// numbers.c

int emit(Compiler *compiler, Opcode op, int subject, int count, const Number *operands);
Number temporary_of(Compiler *compiler, int instruction, bool wide, Sources sources);
Number apply(Compiler *compiler, Function function, const Number *operands);
Number apply_wide(Compiler *compiler, Function function, const Number *operands);
#define APPLY(compiler, function, ...) apply(compiler, function, (Number[3]){__VA_ARGS__})
#define WIDE(compiler, function, ...) apply_wide(compiler, function, (Number[3]){__VA_ARGS__})
Number raise_to(Compiler *compiler, Number base, Number exponent);
void check(Compiler *compiler, Number condition, Reason reason);
void count_step(Compiler *compiler);

// Known, and the same whatever the arguments: code may depend on it.
bool is_decided(const Compiler *compiler, Number number);

// Starts again if pinning these sources might help, and else returns.
void try_pinning(Compiler *compiler, Sources sources);

// Makes the number decided, or refuses with `complaint`.
double decide(Compiler *compiler, Number number, const Node *node, const char *complaint);

// stores.c

Store *new_store(Compiler *compiler, int size);
Store *new_table(Compiler *compiler, const double *values, int size, Sources sources);
Number get(Compiler *compiler, Store *store, Number at);
void put(Compiler *compiler, Store *store, Number at, Number number);
void forget(Compiler *compiler, Store *store, Sources sources);

// control.c

typedef struct {
    int instruction;
    Flow other; // of the way not being lowered
} Branch;

Branch begin_if(Compiler *compiler, Number test);
void begin_else(Compiler *compiler, Branch *branch);
void end_if(Compiler *compiler, const Branch *branch);

Block begin_block(Compiler *compiler);
void leave_block(Compiler *compiler, Block *block);
void leave_block_if(Compiler *compiler, Block *block, Number test);
bool is_sure_to_leave(const Compiler *compiler, const Block *block);
void end_block(Compiler *compiler, const Block *block);

typedef struct {
    Number turn;
    Context outside;
} Loop;

Loop begin_loop(Compiler *compiler, Number count, Sources sources);
void end_loop(Compiler *compiler, const Loop *loop);

// flow.c

const Link *with_link(Compiler *compiler, const Link *set, Variable *variable, Variable *other);
const Link *join_links(Compiler *compiler, const Link *a, const Link *b);
const Link *without_variable(Compiler *compiler, const Link *set, const Variable *variable);
bool has_link(Compiler *compiler, const Link *set, const Variable *variable, const Variable *other);
Flow merge_flows(Compiler *compiler, Flow a, Flow b);
void note_sharing(Compiler *compiler, Variable *variable, const Link *origins);
const Link *sharers_of(Compiler *compiler, const Variable *variable);

// lists.c

#define LENGTH_NEEDS_NO_DRAW                                                                       \
    "A list's length must follow from the text and the constants, and this one depends on a "      \
    "draw. "                                                                                       \
    "A generator's may: write sum(x for ...) without the square brackets."

const Type *list_type(Compiler *compiler, const Node *node, const Type *const *items, int length);
void check_list_size(Compiler *compiler, const Node *node, double size);
bool same_type(Compiler *compiler, const Type *a, const Type *b);
Value new_value(Compiler *compiler, const Type *type); // room for one, as a view even of a number
Value new_list(Compiler *compiler, const Node *node, const Type *item, double length);
Value read_view(Compiler *compiler, Value view);
void write_view(Compiler *compiler, Value view, Value value);
Value item_view(Compiler *compiler, const Node *node, Value list, Number position);
Number position_of(Compiler *compiler, Value list, Number index);
Value list_of(Compiler *compiler, const Node *node, const Value *items, int length);
// These add to `origins` what a new list shares with a list that became its item, which it may then
// hold twice, and with a list whose items it took.
const Link *share_item(Compiler *compiler, const Link *origins, Value item);
const Link *share_items(Compiler *compiler, const Link *origins, Value list);
Value copy_of(Compiler *compiler, Value value);
Value concatenate(Compiler *compiler, const Node *node, Value a, Value b);
Value repeat(Compiler *compiler, const Node *node, Value list, Number times);

// Calls `body` with 0 to count - 1, unrolled if that is short. No steps are counted.
typedef void Turn(Compiler *compiler, Number turn, void *data);
void for_count(Compiler *compiler, int count, Turn *body, void *data);

// names.c

void enter_scope(Compiler *compiler, Scope *parent);
void leave_scope(Compiler *compiler, const Context *outside, const Link *assigned, Value *result);
Variable *find_in_scope(Compiler *compiler, const Scope *scope, Text name);
Variable *add_to_scope(Compiler *compiler, Scope *scope, Text name);
Variable *declare(Compiler *compiler, Text name);
Variable *find_variable(Compiler *compiler, Text name);
Value read_variable(Compiler *compiler, const Node *node, Variable *variable);
Value read_name(Compiler *compiler, const Node *node);
noreturn void refuse_unknown(Compiler *compiler, const Node *node);

// The variable that hides any built-in of its name: not one that cannot have been assigned yet.
Variable *own_variable(Compiler *compiler, Text name);

// targets.c

void declare_target(Compiler *compiler, const Node *target);
void declare_assigned(Compiler *compiler, const Node *statement);
void note_changes_of(Compiler *compiler, const Node *definition);

typedef struct {
    bool rebinds, changes; // the name, and its items
} Effects;

Effects effects_on(Compiler *compiler, const Node *statement, const Variable *variable);

// Before a loop: voids what is known of all that a turn of it may change.
void forget_assigned(Compiler *compiler, const Node *statement, Sources sources);

// constants.c

void check_constants(Setting *setting);
Variable *find_constant(Compiler *compiler, Text name);
bool find_builtin_number(Text name, double *value);
void offer_constants(const Compiler *compiler, Nearest *nearest);

// assign.c

void bind_name(Compiler *compiler, const Node *node, Variable *variable, Value value);
void bind_parameter(Compiler *compiler, const Node *node, Variable *variable, Value value);
void assign(Compiler *compiler, const Node *target, Value value);
void assign_parameters(Compiler *compiler, const Node *target, Value value);
void lower_assignment(Compiler *compiler, const Node *node);
void lower_update(Compiler *compiler, const Node *node);

// expressions.c

void descend_into(Compiler *compiler, const Node *node);
Value lower_anything(Compiler *compiler, const Node *node);
Value lower_value(Compiler *compiler, const Node *node); // a number or a list
Number lower_number(Compiler *compiler, const Node *node);
Number as_number(Compiler *compiler, const Node *node, Value value);
Value lower_list(Compiler *compiler, const Node *node);
Value combine(Compiler *compiler, const Node *node, Function function, Value a, Value b);

// sequences.c

typedef struct Sequence Sequence;
struct Sequence {
    const Node *node;
    Number count, start, step; // of a range, or of positions in `list`
    Value list;
    Sequence *parts; // of a zip
    int part_count;
};

Sequence lower_sequence(Compiler *compiler, const Node *node);
Value sequence_item(Compiler *compiler, const Sequence *sequence, Number turn);
Value lower_slice(Compiler *compiler, const Node *node);

// Copies the lists that the loop would pull from under itself. Python's loop keeps the old list
// when its name is assigned to, and a slice is a copy.
void detach_sequence(Compiler *compiler, Sequence *sequence, const Node *loop);

// loops.c

bool unrolls(const Compiler *compiler, const Node *loop, Number count, double weight);
void unroll(Compiler *compiler, double count, Turn *body, void *data);
void roll(Compiler *compiler, const Node *node, Number count, Turn *body, void *data);
void run_turns(Compiler *compiler, const Node *node, Number count, double weight, Turn *body,
               void *data);
void count_turn(Compiler *compiler, const Node *loop);
void lower_for(Compiler *compiler, const Node *node);
void lower_while(Compiler *compiler, const Node *node);

// generators.c

typedef void Visit(Compiler *compiler, Value item, void *data);

Value lower_comprehension(Compiler *compiler, const Node *node);
void visit_items(Compiler *compiler, const Node *node, Visit *visit, void *data);

// statements.c

void lower_statement(Compiler *compiler, const Node *node);

// calls.c

void lower_definition(Compiler *compiler, const Node *node);
void lower_return(Compiler *compiler, const Node *node);
Value lower_call(Compiler *compiler, const Node *node);

// Lowers a call's arguments in the order written, into the places of the parameters so named.
// Those not given stay VALUE_NOTHING.
void lower_arguments(Compiler *compiler, const Node *call, const Text *names, int count,
                     Value *values);

// builtins.c and draws.c. Each `lower` is false if the call is not to one of theirs.

bool lower_builtin(Compiler *compiler, const Node *call, Value *result);
void offer_builtins(Nearest *nearest);
void expect_arguments(Compiler *compiler, const Node *call, int least, int most);

// Takes the last argument off a copy of a call if it has this name, and returns its value; or NULL.
const Node *take_keyword(Node *call, const char *name);

bool lower_draw(Compiler *compiler, const Node *call, Value *result);
void offer_draws(Nearest *nearest);

// comparisons.c

// Applies a comparison, min or max that the user wrote at `node`, and marks it to be watched.
Number compare(Compiler *compiler, const Node *node, Function function, Number a, Number b);

// Returns the count, after watching whether it is above 0. It often stands for a rare event, as in
// loss * binomial(1, 1e-6).
Number watch_count(Compiler *compiler, Number count);

// Fills the program's table of comparisons from the marked instructions, after dead code has gone.
void number_comparisons(Compiler *compiler, Program *program);

// finish.c

// Drops what nothing needs, and packs the rest into memory that the caller frees.
Program *finish_program(Compiler *compiler);
