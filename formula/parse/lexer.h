// Splits a formula into tokens by Python's rules, including its rules for indentation.
#pragma once

#include "base/text.h"
#include "formula/workspace.h"

typedef enum {
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING, // a string literal, whose token text excludes the quotes
    TOKEN_SYMBOL, // an operator, a bracket or a keyword
    TOKEN_NEWLINE,
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_END,
} LexerTokenKind;

typedef struct {
    LexerTokenKind kind;
    StringView text;
    SourceLocation location;
    double number;
} LexerToken;

// Returns the formula's tokens, of which the last is TOKEN_END. With `for_arrays`, an integer may
// be written in base 16, 8 or 2, and its token then has no `number`.
const LexerToken *tokenize(CompilerMemory *workspace, StringView source, bool for_arrays);
