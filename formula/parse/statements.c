// Statements and blocks.
#include "base/size.h"
#include "formula/parse/parser.h"

static void parse_statement(Parser *parser, Node *body);

static Node *parse_update(Parser *parser, Node *target) {
    static const struct {
        const char *symbol;
        Function function;
    } updates[] = {{"+=", FN_ADD},          {"-=", FN_SUBTRACT}, {"*=", FN_MULTIPLY},
                   {"/=", FN_DIVIDE},       {"%=", FN_MODULO},   {"**=", FN_POWER},
                   {"//=", FN_FLOOR_DIVIDE}};
    for (size_t i = 0; i < LENGTH(updates); i++) {
        if (target->kind == NODE_LIST || !accept(parser, updates[i].symbol))
            continue;
        check_target(parser, target);
        Node *node = add_child(parser, new_node(parser, NODE_UPDATE, target->place), target);
        node->function = updates[i].function;
        return add_child(parser, node, parse_expression_list(parser));
    }
    return target;
}

static Node *parse_assignment(Parser *parser) {
    Node *first = parse_expression_list(parser);
    if (!at_symbol(parser, "="))
        return parse_update(parser, first);
    Node *node = add_child(parser, new_node(parser, NODE_ASSIGN, first->place), first);
    while (accept(parser, "=")) {
        check_target(parser, last_child(node));
        add_child(parser, node, parse_expression_list(parser));
    }
    return node;
}

static Node *parse_simple_statement(Parser *parser) {
    Place place = parser->token->place;
    if (accept(parser, "pass"))
        return new_node(parser, NODE_BODY, place);
    if (accept(parser, "break"))
        return new_node(parser, NODE_BREAK, place);
    if (accept(parser, "continue"))
        return new_node(parser, NODE_CONTINUE, place);
    if (!accept(parser, "return"))
        return parse_assignment(parser);
    bool is_bare = parser->token->kind == TOKEN_NEWLINE || at_symbol(parser, ";");
    Node *value = is_bare ? new_node(parser, NODE_OMITTED, place) : parse_expression_list(parser);
    return add_child(parser, new_node(parser, NODE_RETURN, place), value);
}

static void parse_line(Parser *parser, Node *body) {
    do
        add_child(parser, body, parse_simple_statement(parser));
    while (accept(parser, ";") && parser->token->kind != TOKEN_NEWLINE);
    if (parser->token->kind == TOKEN_NAME)
        refuse_at(parser->workspace, parser->token->place,
                  "An operator or a line end is missing before `%.*s`. If curl joined your lines, "
                  "send them with --data-binary, not -d.",
                  SHOWN(parser->token->text));
    if (parser->token->kind != TOKEN_NEWLINE)
        refuse_token(parser, "an operator or the end of the line");
    parser->token++;
}

static Node *parse_block(Parser *parser) {
    expect(parser, ":");
    Node *body = new_node(parser, NODE_BODY, parser->token->place);
    if (parser->token->kind != TOKEN_NEWLINE) {
        parse_line(parser, body);
        return body;
    }
    if ((++parser->token)->kind != TOKEN_INDENT)
        refuse_at(parser->workspace, parser->token->place, "Indent the block that follows a `:`.");
    for (parser->token++; parser->token->kind != TOKEN_DEDENT;)
        parse_statement(parser, body);
    parser->token++;
    return body;
}

static Node *parse_if(Parser *parser, Node *node) {
    do {
        add_child(parser, node, parse_expression(parser));
        add_child(parser, node, parse_block(parser));
    } while (accept(parser, "elif"));
    return accept(parser, "else") ? add_child(parser, node, parse_block(parser)) : node;
}

static Node *parse_for(Parser *parser, Node *node) {
    add_child(parser, node, parse_loop_target(parser));
    expect(parser, "in");
    add_child(parser, node, parse_expression_list(parser));
    return add_child(parser, node, parse_block(parser));
}

static Node *parse_while(Parser *parser, Node *node) {
    add_child(parser, node, parse_expression(parser));
    return add_child(parser, node, parse_block(parser));
}

static Node *parse_parameter(Parser *parser, const Node *definition) {
    Node *parameter = new_node(parser, NODE_KEYED, parser->token->place);
    parameter->name = expect_name(parser);
    for (int i = 0; i < definition->count; i++)
        if (same_name(definition->children[i]->name, parameter->name))
            refuse_at(parser->workspace, parameter->place, "Two parameters are named `%.*s`.",
                      SHOWN(parameter->name));
    if (at_symbol(parser, ":"))
        refuse_at(parser->workspace, parser->token->place,
                  "Leave out the annotation: every number is a float.");
    return add_child(parser, parameter,
                     accept(parser, "=") ? parse_expression(parser)
                                         : new_node(parser, NODE_OMITTED, parameter->place));
}

static Node *parse_def(Parser *parser, Node *node) {
    node->name = expect_name(parser);
    expect(parser, "(");
    while (!accept(parser, ")")) {
        add_child(parser, node, parse_parameter(parser, node));
        if (!accept(parser, ",") && !at_symbol(parser, ")"))
            expect(parser, ")");
    }
    add_child(parser, node, parse_block(parser));
    *APPEND(parser->workspace, parser->definitions, parser->definition_count) = node;
    return node;
}

static void parse_statement(Parser *parser, Node *body) {
    static const struct {
        const char *keyword;
        NodeKind kind;
        Node *(*parse)(Parser *parser, Node *node);
    } compounds[] = {{"if", NODE_IF, parse_if},
                     {"for", NODE_FOR, parse_for},
                     {"while", NODE_WHILE, parse_while},
                     {"def", NODE_DEF, parse_def}};
    Place place = parser->token->place;
    for (size_t i = 0; i < LENGTH(compounds); i++) {
        if (accept(parser, compounds[i].keyword)) {
            add_child(parser, body,
                      compounds[i].parse(parser, new_node(parser, compounds[i].kind, place)));
            return;
        }
    }
    parse_line(parser, body);
}

const Node *parse(Workspace *workspace, Text source) {
    Parser parser = {.workspace = workspace, .token = tokenize(workspace, source)};
    Node *body = new_node(&parser, NODE_BODY, parser.token->place);
    while (parser.token->kind != TOKEN_END)
        parse_statement(&parser, body);
    return body;
}
