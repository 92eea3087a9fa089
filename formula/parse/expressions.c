// Expressions, by recursive descent with Python's precedence.
#include "formula/parse/parser.h"

enum { MAX_NESTING = 200 };

typedef struct {
    const char *symbol;
    Function function;
} Operator;

typedef Node *ParsePart(Parser *parser);

static Node *parse_disjunction(Parser *parser);
static Node *parse_unary(Parser *parser);

static void descend(Parser *parser) {
    if (++parser->depth > MAX_NESTING)
        refuse_at(parser->workspace, parser->token->place,
                  "The expression nests over %d deep. Give its parts names.", MAX_NESTING);
}

static Node *parse_nested(Parser *parser, ParsePart *parse_part) {
    descend(parser);
    Node *node = parse_part(parser);
    parser->depth--;
    return node;
}

static Node *start_node(Parser *parser, NodeKind kind, Node *first) {
    return add_child(parser, new_node(parser, kind, first->place), first);
}

static Node *parse_clauses(Parser *parser, NodeKind kind, Node *item) {
    Node *node = start_node(parser, kind, item);
    while (at_symbol(parser, "for") || at_symbol(parser, "if")) {
        bool is_for = at_symbol(parser, "for");
        Node *clause =
            new_node(parser, is_for ? NODE_FOR_CLAUSE : NODE_IF_CLAUSE, parser->token++->place);
        if (is_for) {
            add_child(parser, clause, parse_loop_target(parser));
            expect(parser, "in");
        }
        add_child(parser, node, add_child(parser, clause, parse_nested(parser, parse_disjunction)));
    }
    return node;
}

// What stands between ( and ) or [ and ].
static Node *parse_bracketed(Parser *parser, Place place, bool is_round) {
    const char *closer = is_round ? ")" : "]";
    Node *list = new_node(parser, NODE_LIST, place);
    while (!accept(parser, closer)) {
        Node *item = parse_expression(parser);
        if (!list->count && at_symbol(parser, "for")) {
            Node *node =
                parse_clauses(parser, is_round ? NODE_GENERATOR : NODE_COMPREHENSION, item);
            node->place = place;
            expect(parser, closer);
            return node;
        }
        if (!list->count && is_round && accept(parser, closer))
            return item;
        add_child(parser, list, item);
        if (!accept(parser, ",") && !at_symbol(parser, closer))
            expect(parser, closer);
    }
    return list;
}

static Node *parse_keyed(Parser *parser, const char *separator) {
    Node *keyed = new_node(parser, NODE_KEYED, parser->token->place);
    keyed->name = parser->token++->text;
    expect(parser, separator);
    return add_child(parser, keyed, parse_expression(parser));
}

static Node *parse_dict(Parser *parser, Place place) {
    Node *dict = new_node(parser, NODE_DICT, place);
    while (!accept(parser, "}")) {
        if (parser->token->kind != TOKEN_STRING)
            refuse_token(parser, "an output's name in quotes");
        add_child(parser, dict, parse_keyed(parser, ":"));
        if (!accept(parser, ",") && !at_symbol(parser, "}"))
            expect(parser, "}");
    }
    return dict;
}

static bool at_keyword_argument(const Parser *parser) {
    return parser->token->kind == TOKEN_NAME && parser->token[1].kind == TOKEN_SYMBOL &&
           text_is(parser->token[1].text, "=");
}

static Node *parse_call(Parser *parser, const Token *name) {
    Node *call = new_node(parser, NODE_CALL, name->place);
    call->name = name->text;
    for (int i = 0; i < parser->definition_count; i++)
        if (same_name(parser->definitions[i]->name, call->name))
            call->weight += parser->definitions[i]->weight;
    while (!accept(parser, ")")) {
        Node *argument =
            at_keyword_argument(parser) ? parse_keyed(parser, "=") : parse_expression(parser);
        if (argument->kind != NODE_KEYED && at_symbol(parser, "for"))
            argument = parse_clauses(parser, NODE_GENERATOR, argument);
        if (argument->kind != NODE_KEYED && call->count && last_child(call)->kind == NODE_KEYED)
            refuse_at(parser->workspace, argument->place,
                      "Put this argument before those that have a name.");
        add_child(parser, call, argument);
        if (!accept(parser, ",") && !at_symbol(parser, ")"))
            expect(parser, ")");
    }
    return call;
}

static Node *parse_atom(Parser *parser) {
    const Token *token = parser->token;
    if (accept(parser, "(") || accept(parser, "["))
        return parse_bracketed(parser, token->place, text_is(token->text, "("));
    if (accept(parser, "{"))
        return parse_dict(parser, token->place);
    bool is_true = at_symbol(parser, "True"), is_bool = is_true || at_symbol(parser, "False");
    if (token->kind > TOKEN_STRING && !is_bool)
        refuse_token(parser, "a value");
    parser->token++;
    if (token->kind == TOKEN_NAME && accept(parser, "("))
        return parse_call(parser, token);
    NodeKind kind = token->kind == TOKEN_NAME     ? NODE_NAME
                    : token->kind == TOKEN_STRING ? NODE_STRING
                                                  : NODE_NUMBER;
    Node *node = new_node(parser, kind, token->place);
    node->name = token->text;
    node->number = is_bool ? is_true : token->number;
    return node;
}

static Node *parse_bound(Parser *parser) {
    if (at_symbol(parser, ":") || at_symbol(parser, "]"))
        return new_node(parser, NODE_OMITTED, parser->token->place);
    return parse_expression(parser);
}

static Node *parse_subscript(Parser *parser, Node *list) {
    Node *node = start_node(parser, NODE_INDEX, list);
    add_child(parser, node,
              at_symbol(parser, ":") ? parse_bound(parser) : parse_expression(parser));
    if (accept(parser, ":")) {
        node->kind = NODE_SLICE;
        add_child(parser, node, parse_bound(parser));
        accept(parser, ":");
        add_child(parser, node, parse_bound(parser));
    }
    if (at_symbol(parser, ","))
        refuse_at(parser->workspace, parser->token->place, "Write x[i][j] in place of x[i, j].");
    expect(parser, "]");
    return node;
}

static noreturn void refuse_attribute(Parser *parser, const Node *owner) {
    Text last = {0};
    while (accept(parser, "."))
        last = expect_name(parser);
    if (text_is(last, "append"))
        refuse_at(parser->workspace, owner->place,
                  "A list keeps its length. Make it with [0] * n and assign to its items, or write "
                  "[... for i in range(n)].");
    refuse_at(parser->workspace, owner->place,
              "There are no modules or methods. If `%.*s` is one of the built-in functions, write "
              "it without what stands before the dot.",
              SHOWN(last));
}

static Node *parse_power(Parser *parser) {
    Node *node = parse_atom(parser);
    int depth = parser->depth;
    while (accept(parser, "[")) {
        descend(parser);
        node = parse_subscript(parser, node);
    }
    parser->depth = depth;
    if (at_symbol(parser, "."))
        refuse_attribute(parser, node);
    if (at_symbol(parser, "("))
        refuse_at(parser->workspace, parser->token->place, "Write * for a product: a * (b + c).");
    if (!accept(parser, "**"))
        return node;
    Node *exponent = parse_nested(parser, parse_unary);
    exponent->joint = FN_POWER;
    return add_child(parser, start_node(parser, NODE_ARITHMETIC, node), exponent);
}

static Node *parse_prefixed(Parser *parser, Function function, ParsePart *parse_operand) {
    Node *node = new_node(parser, NODE_UNARY, parser->token++->place);
    node->function = function;
    return add_child(parser, node, parse_nested(parser, parse_operand));
}

static Node *parse_unary(Parser *parser) {
    if (at_symbol(parser, "-") || at_symbol(parser, "+"))
        return parse_prefixed(parser, at_symbol(parser, "-") ? FN_NEGATE : FN_FLOAT, parse_unary);
    return parse_power(parser);
}

// Operands of one precedence, apart by any of `operators`, which end in an empty row.
static Node *parse_chain(Parser *parser, NodeKind kind, const Operator *operators,
                         ParsePart *parse_operand) {
    Node *first = parse_operand(parser), *chain = NULL;
    for (;;) {
        const Operator *found = operators;
        while (found->symbol && !accept(parser, found->symbol))
            found++;
        if (!found->symbol)
            return chain ? chain : first;
        Node *operand = parse_operand(parser);
        operand->joint = found->function;
        chain = add_child(parser, chain ? chain : start_node(parser, kind, first), operand);
    }
}

static Node *parse_product(Parser *parser) {
    static const Operator operators[] = {
        {"*", FN_MULTIPLY}, {"/", FN_DIVIDE}, {"//", FN_FLOOR_DIVIDE}, {"%", FN_MODULO}, {0}};
    return parse_chain(parser, NODE_ARITHMETIC, operators, parse_unary);
}

static Node *parse_sum(Parser *parser) {
    static const Operator operators[] = {{"+", FN_ADD}, {"-", FN_SUBTRACT}, {0}};
    return parse_chain(parser, NODE_ARITHMETIC, operators, parse_product);
}

static Node *parse_negation(Parser *parser) {
    static const Operator operators[] = {{"<", FN_LESS},
                                         {"<=", FN_AT_MOST},
                                         {">", FN_GREATER},
                                         {">=", FN_AT_LEAST},
                                         {"==", FN_EQUAL},
                                         {"!=", FN_UNEQUAL},
                                         {0}};
    if (at_symbol(parser, "not"))
        return parse_prefixed(parser, FN_NOT, parse_negation);
    return parse_chain(parser, NODE_COMPARISON, operators, parse_sum);
}

static Node *parse_conjunction(Parser *parser) {
    return parse_chain(parser, NODE_AND, (Operator[]){{.symbol = "and"}, {0}}, parse_negation);
}

static Node *parse_disjunction(Parser *parser) {
    return parse_chain(parser, NODE_OR, (Operator[]){{.symbol = "or"}, {0}}, parse_conjunction);
}

Node *parse_expression(Parser *parser) {
    Node *value = parse_nested(parser, parse_disjunction);
    if (!accept(parser, "if"))
        return value;
    Node *node = new_node(parser, NODE_CONDITIONAL, value->place);
    add_child(parser, node, parse_nested(parser, parse_disjunction));
    add_child(parser, node, value);
    expect(parser, "else");
    return add_child(parser, node, parse_nested(parser, parse_expression));
}

static bool at_end_of_tuple(const Parser *parser) {
    return parser->token->kind == TOKEN_NEWLINE || at_symbol(parser, "=") ||
           at_symbol(parser, ";") || at_symbol(parser, "in") || at_symbol(parser, ":");
}

static Node *parse_tuple(Parser *parser, ParsePart *parse_item) {
    Node *first = parse_item(parser);
    if (!at_symbol(parser, ","))
        return first;
    Node *tuple = start_node(parser, NODE_LIST, first);
    while (accept(parser, ",") && !at_end_of_tuple(parser))
        add_child(parser, tuple, parse_item(parser));
    return tuple;
}

Node *parse_expression_list(Parser *parser) {
    return parse_tuple(parser, parse_expression);
}

Node *parse_loop_target(Parser *parser) {
    Node *target = parse_tuple(parser, parse_atom);
    check_target(parser, target);
    return target;
}
