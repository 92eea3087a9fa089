// A formula's syntax tree.
#pragma once

#include "base/text.h"
#include "formula/functions.h"
#include "formula/workspace.h"

// Each kind, with its children. Operators that chain are one node, so that depth means nesting.
typedef enum {
    NODE_NUMBER,
    NODE_NAME,
    NODE_STRING,
    NODE_OMITTED,       // a slice's bound, a parameter's default, a return's value
    NODE_KEYED,         // `name` with a value: a keyword argument, a dict's entry, a parameter
    NODE_LIST,          // items; a tuple too
    NODE_DICT,          // keyed values
    NODE_UNARY,         // the operand of `function`
    NODE_ARITHMETIC,    // operands, each but the first with its `joint`
    NODE_COMPARISON,    // likewise
    NODE_AND,           // operands
    NODE_OR,            // operands
    NODE_CONDITIONAL,   // test, value if true, value if false
    NODE_CALL,          // the arguments of `name`
    NODE_INDEX,         // list, index
    NODE_SLICE,         // list, start, stop, step
    NODE_COMPREHENSION, // item, clauses
    NODE_GENERATOR,     // item, clauses
    NODE_FOR_CLAUSE,    // target, source
    NODE_IF_CLAUSE,     // test

    NODE_BODY,   // statements, of which any expression is one
    NODE_ASSIGN, // targets, value
    NODE_UPDATE, // target, the other operand of `function`
    NODE_IF,     // tests and bodies in turn, and perhaps a last body for else
    NODE_FOR,    // target, source, body
    NODE_WHILE,  // test, body
    NODE_DEF,    // parameters, the body of `name`
    NODE_RETURN, // value
    NODE_BREAK,
    NODE_CONTINUE,
} NodeKind;

typedef struct Node Node;
struct Node {
    NodeKind kind;
    Place place;
    Text name;
    double number;
    Function function, joint;
    int serial; // of a loop or a for-clause, from 1; else 0
    Node **children;
    int count;
    double weight;       // nodes in its tree, those of functions that it calls included
    bool is_plain;       // evaluating it can neither draw nor fail
    bool has_comparison; // it is one, or holds one
};

// Returns a NODE_BODY.
const Node *parse(Workspace *workspace, Text source);

static inline const Node *last_child(const Node *node) {
    return node->children[node->count - 1];
}

static inline bool same_name(Text a, Text b) {
    return a.size == b.size && !__builtin_memcmp(a.data, b.data, a.size);
}
