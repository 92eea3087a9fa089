#include "formula/parse/parser.h"

#include "base/size.h"

static const struct {
    const char *symbol, *advice;
} mistakes[] = {
    {"^", "Write ** for a power: ^ is not one in Python."},
    {"&", "Write `and` in place of &. Other fields go into the URL: ?samples=1e6&seed=1."},
    {"&&", "Write `and` in place of &&."},
    {"|", "Write `or` in place of |."},
    {"||", "Write `or` in place of ||."},
    {"!", "Write `not` in place of !. A factorial is exp(lgamma(n + 1))."},
    {"~", "Write `not` in place of ~."},
    {"?", "Write `a if test else b` in place of `test ? a : b`."},
    {"<<", "There are no bit operations. Write x * 2**n."},
    {">>", "There are no bit operations. Write x // 2**n."},
    {"@", "Write a dot product as sum(x * y for x, y in zip(a, b)). To send a file with curl, use "
          "--data-binary @file."},
    {"=", "Write == to compare. = assigns, and only to a name or a list's item."},
    {":=", "Assign with = in a statement of its own."},
    {"->", "Leave out the annotation: every number is a float."},
    {"import", "Leave out the import: functions such as exp and normal are built in."},
    {"from", "Leave out the import: functions such as exp and normal are built in."},
    {"lambda", "`lambda` is a reserved word. Call a number `lam`, and write a function with def."},
    {"global", "A function cannot assign to a name outside it. Return the new value."},
    {"nonlocal", "A function cannot assign to a name outside it. Return the new value."},
    {"None", "There is no None: every value is a number or a list."},
    {":", "Leave out any annotation: every number is a float."},
    {"*", "A value is missing before this *. A list cannot be unpacked with it: use indexes."},
    {"not", "Write all(x != item for item in items) in place of `x not in items`."},
    {"is", "Write == in place of `is`."},
    {"in", "Write any(x == item for item in items) in place of `x in items`."},
    {"assert", "Leave out the assert."},
    {"try", "There are no exceptions. Test with `if` first."},
    {"raise", "There are no exceptions. Test with `if` first."},
    {"class", "There are no classes. Use lists and functions."},
    {"yield",
     "`yield` is a reserved word. Give a number another name, and have a function return a list."},
    {"else", "This `else` follows no `if`. A loop cannot have one: set a flag before `break`."},
};

bool at_symbol(const Parser *parser, const char *symbol) {
    return parser->token->kind == TOKEN_SYMBOL && text_is(parser->token->text, symbol);
}

bool accept(Parser *parser, const char *symbol) {
    bool found = at_symbol(parser, symbol);
    parser->token += found;
    return found;
}

void expect(Parser *parser, const char *symbol) {
    char quoted[8];
    snprintf(quoted, sizeof quoted, "`%s`", symbol);
    if (!accept(parser, symbol))
        refuse_token(parser, quoted);
}

StringView expect_name(Parser *parser) {
    if (parser->token->kind != TOKEN_NAME)
        refuse_token(parser, "a name");
    return parser->token++->text;
}

void refuse_token(Parser *parser, const char *expected) {
    const LexerToken *token = parser->token;
    for (size_t i = 0; i < LENGTH(mistakes); i++)
        if (at_symbol(parser, mistakes[i].symbol))
            refuse_at(parser->workspace, token->location, "%s", mistakes[i].advice);
    if (token->kind == TOKEN_INDENT)
        refuse_at(parser->workspace, token->location,
                  "This line is indented, but no block starts here.");
    if (token->kind > TOKEN_SYMBOL)
        refuse_at(parser->workspace, token->location, "Expected %s, but the line ends.", expected);
    refuse_at(parser->workspace, token->location, "Expected %s, but found `%.*s`.", expected,
              SHOWN(token->text));
}

AstNode *new_node(Parser *parser, AstKind kind, SourceLocation location) {
    AstNode *node = NEW(parser->workspace, AstNode, 1);
    bool is_pure = kind < AST_CALL && kind != AST_LIST;
    *node = (AstNode){.kind = kind,
                      .location = location,
                      .tree_size = 1,
                      .is_pure = is_pure,
                      .has_comparison = kind == AST_COMPARISON};
    if (kind == AST_FOR || kind == AST_WHILE || kind == AST_FOR_CLAUSE)
        node->serial = ++parser->loops;
    return node;
}

AstNode *add_child(Parser *parser, AstNode *node, AstNode *child) {
    *APPEND(parser->workspace, node->children, node->count) = child;
    node->tree_size += child->tree_size;
    node->is_pure &= child->is_pure;
    node->has_comparison |= child->has_comparison;
    return node;
}

void check_target(Parser *parser, const AstNode *target) {
    if (target->kind == AST_LIST) {
        for (int i = 0; i < target->count; i++)
            check_target(parser, target->children[i]);
        return;
    }
    const AstNode *base = target;
    while (base->kind == AST_INDEX)
        base = base->children[0];
    if (base->kind != AST_NAME)
        refuse_at(
            parser->workspace, target->location,
            "Only a name or one item of a named list can be assigned to. Write == to compare. "
            "If curl joined your lines, send them with --data-binary, not -d.");
}
