#include "formula/parse/parser.h"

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
        refuse_at(parser->workspace, target->location,
                  "Only a name or %s can be assigned to. Write == to compare. "
                  "If curl joined your lines, send them with --data-binary, not -d.",
                  parser->for_arrays ? "an index into a name" : "one item of a named list");
}
