// Cuts a formula into tokens by Python's rules, indentation included.
#pragma once

#include "base/text.h"
#include "formula/workspace.h"

typedef enum {
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING, // its text is without the quotes
    TOKEN_SYMBOL, // an operator, a bracket or a keyword
    TOKEN_NEWLINE,
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_END,
} TokenKind;

typedef struct {
    TokenKind kind;
    Text text;
    Place place;
    double number;
} Token;

// The last token is TOKEN_END.
const Token *tokenize(Workspace *workspace, Text source);
