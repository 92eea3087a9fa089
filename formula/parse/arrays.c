// Parses the syntax that only array formulas have: attributes, calls of any expression, NumPy's
// indexes, and imports.
#include "formula/parse/parser.h"

static AstNode *parse_optional_bound(Parser *parser) {
    if (at_symbol(parser, ":") || at_symbol(parser, ",") || at_symbol(parser, "]"))
        return new_node(parser, AST_OMITTED, parser->token->location);
    return parse_expression(parser);
}

static AstNode *parse_index_or_slice(Parser *parser) {
    AstNode *first = (at_symbol(parser, ":") ? parse_optional_bound : parse_expression)(parser);
    if (!accept(parser, ":"))
        return first;
    AstNode *slice = add_child(parser, new_node(parser, AST_SLICE_BOUNDS, first->location), first);
    add_child(parser, slice, parse_optional_bound(parser));
    return add_child(parser, slice,
                     accept(parser, ":") ? parse_optional_bound(parser)
                                         : new_node(parser, AST_OMITTED, first->location));
}

static AstNode *parse_index(Parser *parser) {
    AstNode *index = parse_index_or_slice(parser);
    if (at_symbol(parser, ",")) {
        index = add_child(parser, new_node(parser, AST_LIST, index->location), index);
        index->is_tuple = true;
        while (accept(parser, ",") && !at_symbol(parser, "]"))
            add_child(parser, index, parse_index_or_slice(parser));
    }
    expect(parser, "]");
    return index;
}

AstNode *parse_array_suffixes(Parser *parser, AstNode *node) {
    while (at_symbol(parser, "[") || at_symbol(parser, "(") || at_symbol(parser, ".")) {
        char opener = *parser->token++->text.data;
        AstKind kind = opener == '[' ? AST_INDEX : opener == '(' ? AST_CALL_OF : AST_ATTRIBUTE;
        SourceLocation location = kind == AST_ATTRIBUTE ? parser->token->location : node->location;
        descend(parser);
        node = add_child(parser, new_node(parser, kind, location), node);
        if (kind == AST_INDEX)
            add_child(parser, node, parse_index(parser));
        else if (kind == AST_CALL_OF)
            parse_arguments(parser, node);
        else
            node->name = expect_name(parser);
    }
    return node;
}

static void parse_dotted_path(Parser *parser, AstNode *import) {
    do {
        AstNode *part = new_node(parser, AST_NAME, parser->token->location);
        part->name = expect_name(parser);
        add_child(parser, import, part);
    } while (accept(parser, "."));
}

// `from a import b` binds `b` to a.b. Without `as`, `import a.b` binds only `a`.
static AstNode *parse_import(Parser *parser, const AstNode *package) {
    AstNode *import = new_node(parser, AST_IMPORT, parser->token->location);
    if (at_symbol(parser, "*"))
        refuse_at(parser->workspace, import->location,
                  "Leave out this import, and write np.exp, ndimage.sobel and so on.");
    for (int i = 0; i < package->count; i++)
        add_child(parser, import, package->children[i]);
    parse_dotted_path(parser, import);
    bool is_renamed = accept(parser, "as");
    import->count = is_renamed || package->count ? import->count : 1;
    import->name = is_renamed ? expect_name(parser) : last_child(import)->name;
    return import;
}

AstNode *parse_imports(Parser *parser) {
    AstNode *imports = new_node(parser, AST_BODY, parser->token->location);
    AstNode *package = new_node(parser, AST_IMPORT, imports->location);
    if (accept(parser, "from"))
        parse_dotted_path(parser, package);
    if (!accept(parser, "import"))
        refuse_token(parser, "`import`");
    bool has_brackets = accept(parser, "(");
    do
        add_child(parser, imports, parse_import(parser, package));
    while (accept(parser, ",") && !at_symbol(parser, ")"));
    if (has_brackets)
        expect(parser, ")");
    return imports;
}
