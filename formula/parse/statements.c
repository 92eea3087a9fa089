// Parses statements and indented blocks.
#include "base/size.h"
#include "formula/parse/parser.h"

static AstNode *parse_update(Parser *parser, AstNode *target) {
    static const struct {
        const char *symbol;
        MathFunction function;
    } updates[] = {{"+=", FN_ADD},           {"-=", FN_SUBTRACT},    {"*=", FN_MULTIPLY},
                   {"/=", FN_DIVIDE},        {"%=", FN_MODULO},      {"**=", FN_POWER},
                   {"//=", FN_FLOOR_DIVIDE}, {"&=", FN_BIT_AND},     {"|=", FN_BIT_OR},
                   {"^=", FN_BIT_XOR},       {"<<=", FN_SHIFT_LEFT}, {">>=", FN_SHIFT_RIGHT},
                   {"@=", FN_MATMUL}};
    for (size_t i = 0; i < LENGTH(updates); i++) {
        if (target->kind == AST_LIST || !has_function(parser, updates[i].function) ||
            !accept(parser, updates[i].symbol))
            continue;
        check_target(parser, target);
        AstNode *node = add_child(parser, new_node(parser, AST_UPDATE, target->location), target);
        node->function = updates[i].function;
        return add_child(parser, node, parse_expression_list(parser));
    }
    return target;
}

static AstNode *parse_assignment(Parser *parser) {
    AstNode *first = parse_expression_list(parser);
    if (!at_symbol(parser, "="))
        return parse_update(parser, first);
    AstNode *node = add_child(parser, new_node(parser, AST_ASSIGN, first->location), first);
    while (accept(parser, "=")) {
        check_target(parser, last_child(node));
        add_child(parser, node, parse_expression_list(parser));
    }
    return node;
}

static AstNode *parse_simple_statement(Parser *parser) {
    SourceLocation location = parser->token->location;
    if (accept(parser, "pass"))
        return new_node(parser, AST_BODY, location);
    if (accept(parser, "break"))
        return new_node(parser, AST_BREAK, location);
    if (accept(parser, "continue"))
        return new_node(parser, AST_CONTINUE, location);
    if (parser->for_arrays && (at_symbol(parser, "import") || at_symbol(parser, "from")))
        return parse_imports(parser);
    if (!accept(parser, "return"))
        return parse_assignment(parser);
    bool is_bare = parser->token->kind == TOKEN_NEWLINE || at_symbol(parser, ";");
    AstNode *value =
        is_bare ? new_node(parser, AST_OMITTED, location) : parse_expression_list(parser);
    return add_child(parser, new_node(parser, AST_RETURN, location), value);
}

static void parse_line(Parser *parser, AstNode *body) {
    do
        add_child(parser, body, parse_simple_statement(parser));
    while (accept(parser, ";") && parser->token->kind != TOKEN_NEWLINE);
    if (parser->token->kind == TOKEN_NAME)
        refuse_at(parser->workspace, parser->token->location,
                  "An operator or a line end is missing before `%.*s`. If curl joined your lines, "
                  "send them with --data-binary, not -d.",
                  SHOWN(parser->token->text));
    if (parser->token->kind != TOKEN_NEWLINE)
        refuse_token(parser, "an operator or the end of the line");
    parser->token++;
}

static AstNode *parse_block(Parser *parser) {
    expect(parser, ":");
    AstNode *body = new_node(parser, AST_BODY, parser->token->location);
    if (parser->token->kind != TOKEN_NEWLINE) {
        parse_line(parser, body);
        return body;
    }
    if ((++parser->token)->kind != TOKEN_INDENT)
        refuse_at(parser->workspace, parser->token->location,
                  "Indent the block that follows a `:`.");
    for (parser->token++; parser->token->kind != TOKEN_DEDENT;)
        parse_statement(parser, body);
    parser->token++;
    return body;
}

static AstNode *parse_if(Parser *parser, AstNode *node) {
    do {
        add_child(parser, node, parse_expression(parser));
        add_child(parser, node, parse_block(parser));
    } while (accept(parser, "elif"));
    return accept(parser, "else") ? add_child(parser, node, parse_block(parser)) : node;
}

static AstNode *parse_for(Parser *parser, AstNode *node) {
    add_child(parser, node, parse_loop_target(parser));
    expect(parser, "in");
    add_child(parser, node, parse_expression_list(parser));
    return add_child(parser, node, parse_block(parser));
}

static AstNode *parse_while(Parser *parser, AstNode *node) {
    add_child(parser, node, parse_expression(parser));
    return add_child(parser, node, parse_block(parser));
}

static AstNode *parse_parameter(Parser *parser, const AstNode *definition) {
    AstNode *parameter = new_node(parser, AST_KEYED, parser->token->location);
    parameter->name = expect_name(parser);
    for (int i = 0; i < definition->count; i++)
        if (same_name(definition->children[i]->name, parameter->name))
            refuse_at(parser->workspace, parameter->location, "Two parameters are named `%.*s`.",
                      SHOWN(parameter->name));
    if (parser->for_arrays && accept(parser, ":"))
        parse_expression(parser); // an annotation has no effect
    if (at_symbol(parser, ":"))
        refuse_at(parser->workspace, parser->token->location,
                  "Leave out the annotation: every number is a float.");
    return add_child(parser, parameter,
                     accept(parser, "=") ? parse_expression(parser)
                                         : new_node(parser, AST_OMITTED, parameter->location));
}

static AstNode *parse_def(Parser *parser, AstNode *node) {
    node->name = expect_name(parser);
    expect(parser, "(");
    while (!accept(parser, ")")) {
        add_child(parser, node, parse_parameter(parser, node));
        if (!accept(parser, ",") && !at_symbol(parser, ")"))
            expect(parser, ")");
    }
    if (parser->for_arrays && accept(parser, "->"))
        parse_expression(parser);
    add_child(parser, node, parse_block(parser));
    *APPEND(parser->workspace, parser->definitions, parser->definition_count) = node;
    return node;
}

void parse_statement(Parser *parser, AstNode *body) {
    static const struct {
        const char *keyword;
        AstKind kind;
        AstNode *(*parse)(Parser *parser, AstNode *node);
    } compounds[] = {{"if", AST_IF, parse_if},
                     {"for", AST_FOR, parse_for},
                     {"while", AST_WHILE, parse_while},
                     {"def", AST_DEF, parse_def}};
    SourceLocation location = parser->token->location;
    for (size_t i = 0; i < LENGTH(compounds); i++) {
        if (accept(parser, compounds[i].keyword)) {
            add_child(parser, body,
                      compounds[i].parse(parser, new_node(parser, compounds[i].kind, location)));
            return;
        }
    }
    parse_line(parser, body);
}
