// The state and utilities that the expression parser and the statement parser share.
#pragma once

#include "formula/parse/lexer.h"
#include "formula/syntax.h"

typedef struct {
    CompilerMemory *workspace;
    const LexerToken *token; // the next token to read
    int depth, loops;
    AstNode **definitions; // the function definitions parsed so far
    int definition_count;
} Parser;

bool at_symbol(const Parser *parser, const char *symbol);
bool accept(Parser *parser, const char *symbol);
void expect(Parser *parser, const char *symbol);
StringView expect_name(Parser *parser);

// Fails with a syntax error at the next token. For a common mistake, the message says what to write
// instead.
noreturn void refuse_token(Parser *parser, const char *expected);

AstNode *new_node(Parser *parser, AstKind kind, SourceLocation location);
// Appends `child` to the children of `node`, and returns `node`.
AstNode *add_child(Parser *parser, AstNode *node, AstNode *child);

AstNode *parse_expression(Parser *parser);
AstNode *parse_expression_list(Parser *parser); // expressions separated by commas form a tuple
AstNode *parse_loop_target(Parser *parser);
void check_target(Parser *parser, const AstNode *target);
