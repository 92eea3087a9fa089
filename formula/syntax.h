// A formula's syntax tree.
#pragma once

#include "base/text.h"
#include "formula/functions.h"
#include "formula/workspace.h"

// The kinds of syntax node. The comment beside a kind lists its children. A chain of operators such
// as a + b - c is one node, so the tree is only as deep as the formula's nesting.
typedef enum {
    AST_NUMBER,
    AST_NAME,
    AST_STRING,
    // No children; stands for a missing slice bound, default value or return value.
    AST_OMITTED,
    AST_KEYED,         // the value of a keyword argument, dict entry or parameter called `name`
    AST_LIST,          // the items of a list or a tuple
    AST_DICT,          // one AST_KEYED for each entry
    AST_UNARY,         // the operand of the unary operator in `function`
    AST_ARITHMETIC,    // the operands; each but the first has its `operator_before` set
    AST_COMPARISON,    // the operands, as for AST_ARITHMETIC
    AST_AND,           // the operands of `and`
    AST_OR,            // the operands of `or`
    AST_CONDITIONAL,   // the test, the value if true, the value if false
    AST_CALL,          // the arguments of a call to the function `name`
    AST_INDEX,         // the list, the index
    AST_SLICE,         // the list, then the slice's start, stop and step
    AST_COMPREHENSION, // the item's expression, then the for and if clauses
    AST_GENERATOR,     // the same children as AST_COMPREHENSION
    AST_FOR_CLAUSE,    // the loop's target, the iterable
    AST_IF_CLAUSE,     // the test of a comprehension's `if`

    AST_BODY,   // statements; any expression may be a statement
    AST_ASSIGN, // one or more targets, then the value
    AST_UPDATE, // the target and the operand of an update such as +=, whose operator is `function`
    AST_IF,     // pairs of a test and a body, then the body of `else` if there is one
    AST_FOR,    // the loop's target, the iterable, the body
    AST_WHILE,  // the loop's test, the body
    AST_DEF,    // the parameters and then the body of the function `name`
    AST_RETURN, // the returned value
    AST_BREAK,
    AST_CONTINUE,
} AstKind;

typedef struct AstNode AstNode;
struct AstNode {
    AstKind kind;
    SourceLocation location;
    Text name;
    double number;
    MathFunction function, operator_before;
    int serial; // numbers the loops and for-clauses from 1; 0 in other nodes
    AstNode **children;
    int count;
    double tree_size;    // the number of nodes in this subtree and in the functions that it calls
    bool is_pure;        // evaluating this node can neither draw nor fail
    bool has_comparison; // this node is a comparison or contains one
};

// Parses a whole formula, and returns the AST_BODY node of its statements.
const AstNode *parse(Workspace *workspace, Text source);

static inline const AstNode *last_child(const AstNode *node) {
    return node->children[node->count - 1];
}

static inline bool same_name(Text a, Text b) {
    return a.size == b.size && !__builtin_memcmp(a.data, b.data, a.size);
}
