#include "formula/parse/lexer.h"

#include <ctype.h>
#include <string.h>

#include "base/number.h"
#include "base/size.h"

enum { MAX_INDENTS = 100, TAB_WIDTH = 8 };

typedef struct {
    CompilerMemory *workspace;
    StringView rest;
    SourceLocation location;
    LexerToken *tokens;
    size_t count;
    // The number of open brackets; inside brackets, line ends and indentation are ignored.
    int brackets;
    int indents[MAX_INDENTS], levels;
    bool for_arrays;
} Lexer;

static const char *const keywords[] = {
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield",
};

// The operators of more than one character, longest first so that the first match is the right one.
static const char *const long_symbols[] = {
    "**=", "//=", "<<=", ">>=", "...", "&=", "|=", "^=", "@=", "**", "//", "<=", ">=",
    "==",  "!=",  "+=",  "-=",  "*=",  "/=", "%=", "->", ":=", "<<", ">>", "&&", "||"};

static int peek(const Lexer *lexer, size_t ahead) {
    return ahead < lexer->rest.size ? (unsigned char)lexer->rest.data[ahead] : -1;
}

static bool is_line_end(int character) {
    return character == '\n' || character == '\r';
}

static void advance(Lexer *lexer, size_t count) {
    for (; count; count--, lexer->rest = text_after(lexer->rest, 1)) {
        int next = peek(lexer, 0);
        if (next == '\n' || (next == '\r' && peek(lexer, 1) != '\n'))
            lexer->location = (SourceLocation){lexer->location.line + 1, 1};
        else
            lexer->location.column += (next & 0xC0) != 0x80;
    }
}

static LexerToken *add_token(Lexer *lexer, LexerTokenKind kind, size_t size) {
    LexerToken *token = APPEND(lexer->workspace, lexer->tokens, lexer->count);
    *token =
        (LexerToken){.kind = kind, .text = {lexer->rest.data, size}, .location = lexer->location};
    advance(lexer, size);
    return token;
}

// Decodes the UTF-8 character that starts `ahead` bytes on, and returns its size in bytes. The text
// is already known to be valid UTF-8.
static size_t character_at(const Lexer *lexer, size_t ahead, unsigned *code) {
    unsigned first = (unsigned)peek(lexer, ahead);
    size_t size = first < 0x80 ? 1 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    *code = size == 1 ? first : first & 0xFFU >> (size + 1);
    for (size_t i = 1; i < size; i++)
        *code = *code << 6 | ((unsigned)peek(lexer, ahead + i) & 0x3F);
    return size;
}

// True for the characters allowed in a name. Letters that Python would normalize, such as µ to μ
// and ϕ to φ, are not allowed, so that a name means what it would in Python.
static bool is_name_character(unsigned code) {
    static const unsigned letters[][2] = {{0xC0, 0xD6},     {0xD8, 0xF6},     {0xF8, 0x131},
                                          {0x141, 0x148},   {0x14A, 0x17E},   {0x391, 0x3CE},
                                          {0x400, 0x481},   {0x3041, 0x3096}, {0x30A1, 0x30FA},
                                          {0x4E00, 0x9FFF}, {0xAC00, 0xD7A3}};
    for (size_t i = 0; i < LENGTH(letters); i++)
        if (code >= letters[i][0] && code <= letters[i][1])
            return true;
    return code < 0x80 && (isalnum((int)code) || code == '_');
}

static size_t name_size(const Lexer *lexer, size_t from) {
    unsigned code;
    for (size_t size; from < lexer->rest.size; from += size) {
        size = character_at(lexer, from, &code);
        if (!is_name_character(code))
            break;
    }
    return from;
}

static void read_name(Lexer *lexer) {
    LexerToken *token = add_token(lexer, TOKEN_NAME, name_size(lexer, 0));
    for (size_t i = 0; i < LENGTH(keywords); i++)
        if (text_is(token->text, keywords[i]))
            token->kind = TOKEN_SYMBOL;
}

static void read_number(Lexer *lexer) {
    size_t size = 0, count = 0;
    for (int next; (next = peek(lexer, size)) > 0; size++)
        if (!isalnum(next) && next != '.' && next != '_' &&
            !((next == '+' || next == '-') && tolower(peek(lexer, size - 1)) == 'e'))
            break;
    LexerToken *token = add_token(lexer, TOKEN_NUMBER, name_size(lexer, size));
    const char *text = token->text.data;
    if (lexer->for_arrays && token->text.size > 2 && *text == '0' && strchr("xXoObB", text[1]))
        return;
    char *digits = NEW(lexer->workspace, char, token->text.size);
    for (size_t i = 0; i < token->text.size; i++)
        if (text[i] != '_' || i + 1 == token->text.size || !isdigit((unsigned char)text[i - 1]) ||
            !isdigit((unsigned char)text[i + 1]))
            digits[count++] = text[i];
    const char *end = number_read_double(digits, digits + count, &token->number);
    if (end == digits + count - 1 && tolower((unsigned char)*end) == 'j')
        refuse_at(lexer->workspace, token->location,
                  "There are no complex numbers. Keep the real and imaginary parts apart.");
    if (end != digits + count)
        refuse_at(lexer->workspace, token->location,
                  "`%.*s` is not a number. Write numbers in decimal, and * for a product: 2 * x.",
                  SHOWN(token->text));
}

static void read_string(Lexer *lexer) {
    int mark = peek(lexer, 0);
    StringView quote = {lexer->rest.data, peek(lexer, 1) == mark && peek(lexer, 2) == mark ? 3 : 1};
    StringView after = text_after(lexer->rest, quote.size), inside = text_split(&after, quote);
    if (!after.data || (quote.size == 1 && memchr(inside.data, '\n', inside.size)))
        refuse_at(lexer->workspace, lexer->location, "This quote is never closed.");
    if (quote.size == 1 && memchr(inside.data, '\\', inside.size))
        refuse_at(lexer->workspace, lexer->location, "Write this name without a backslash.");
    add_token(lexer, TOKEN_STRING, inside.size + 2 * quote.size)->text = inside;
}

static void read_symbol(Lexer *lexer) {
    unsigned code;
    size_t size = character_at(lexer, 0, &code);
    if (code >= 0x80 || !ispunct((int)code))
        refuse_at(lexer->workspace, lexer->location,
                  "The character U+%04X is no part of a formula. Type plain spaces, quotes, signs "
                  "(- * / ** <=) and letters (μ and φ, not µ and ϕ).",
                  code);
    for (size_t i = 0; i < LENGTH(long_symbols) && size == 1; i++)
        if (text_starts_with(lexer->rest, long_symbols[i]))
            size = strlen(long_symbols[i]);
    lexer->brackets += strchr("([{", (int)code) ? 1 : strchr(")]}", (int)code) ? -1 : 0;
    add_token(lexer, TOKEN_SYMBOL, size);
}

// Skips spaces and a comment, and returns the width of the spaces.
static int skip_blanks(Lexer *lexer) {
    int width = 0;
    for (int next; (next = peek(lexer, 0)) == ' ' || next == '\t' || next == '\f';
         advance(lexer, 1))
        width += next == '\t' ? TAB_WIDTH - width % TAB_WIDTH : next == ' ';
    if (peek(lexer, 0) == '#')
        while (lexer->rest.size && !is_line_end(peek(lexer, 0)))
            advance(lexer, 1);
    return width;
}

// Adds the indent or dedent tokens for a line. The first line sets the left margin, so a whole
// formula may be indented.
static void indent_to(Lexer *lexer, int width) {
    if (!lexer->levels || width > lexer->indents[lexer->levels - 1]) {
        if (lexer->levels == MAX_INDENTS)
            refuse_at(lexer->workspace, lexer->location, "Blocks nest at most %d deep.",
                      MAX_INDENTS);
        if (lexer->levels)
            add_token(lexer, TOKEN_INDENT, 0);
        lexer->indents[lexer->levels++] = width;
    }
    for (; lexer->levels > 1 && width < lexer->indents[lexer->levels - 1]; lexer->levels--)
        add_token(lexer, TOKEN_DEDENT, 0);
    if (width != lexer->indents[lexer->levels - 1])
        refuse_at(lexer->workspace, lexer->location,
                  "This line's indentation matches no block around it. Are tabs and spaces mixed?");
}

static void read_token(Lexer *lexer) {
    int next = peek(lexer, 0);
    unsigned code;
    character_at(lexer, 0, &code);
    if (next == '\\' && is_line_end(peek(lexer, 1)))
        advance(lexer, peek(lexer, 1) == '\r' && peek(lexer, 2) == '\n' ? 3 : 2);
    else if (is_line_end(next))
        advance(lexer, 1);
    else if (isdigit(next) || (next == '.' && isdigit(peek(lexer, 1))))
        read_number(lexer);
    else if (is_name_character(code))
        read_name(lexer);
    else if (next == '"' || next == '\'')
        read_string(lexer);
    else
        read_symbol(lexer);
}

static bool at_end_of_statement(const Lexer *lexer) {
    return !lexer->rest.size || (lexer->brackets <= 0 && is_line_end(peek(lexer, 0)));
}

const LexerToken *tokenize(CompilerMemory *workspace, StringView source, bool for_arrays) {
    Lexer lexer = {
        .workspace = workspace, .for_arrays = for_arrays, .rest = source, .location = {1, 1}};
    for (; lexer.rest.size; advance(&lexer, MIN(lexer.rest.size, 1))) {
        int width = skip_blanks(&lexer);
        if (at_end_of_statement(&lexer))
            continue;
        indent_to(&lexer, width);
        for (; !at_end_of_statement(&lexer); skip_blanks(&lexer))
            read_token(&lexer);
        add_token(&lexer, TOKEN_NEWLINE, 0);
    }
    indent_to(&lexer, lexer.indents[0]);
    add_token(&lexer, TOKEN_END, 0);
    return lexer.tokens;
}
