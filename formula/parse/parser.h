// What the parsers of expressions and of statements share.
#pragma once

#include "formula/parse/lexer.h"
#include "formula/syntax.h"

typedef struct {
    Workspace *workspace;
    const Token *token; // the next one
    int depth, loops;
    Node **definitions; // the functions so far
    int definition_count;
} Parser;

bool at_symbol(const Parser *parser, const char *symbol);
bool accept(Parser *parser, const char *symbol);
void expect(Parser *parser, const char *symbol);
Text expect_name(Parser *parser);

// Refuses the next token, with what to write instead where it is a known mistake.
noreturn void refuse_token(Parser *parser, const char *expected);

Node *new_node(Parser *parser, NodeKind kind, Place place);
Node *add_child(Parser *parser, Node *node, Node *child); // returns `node`

Node *parse_expression(Parser *parser);
Node *parse_expression_list(Parser *parser); // several with commas make a tuple
Node *parse_loop_target(Parser *parser);
void check_target(Parser *parser, const Node *target);
