#include "daemon/front/tokens.h"

#include <ctype.h>
#include <gnutls/crypto.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/front/settings_file.h"

enum { DIGEST_BYTES = 32 };

// Only digests are kept, and they are all of one length.
typedef struct Token {
    unsigned char digest[DIGEST_BYTES];
    Caller caller;
    size_t first_of_its_name; // whose `caller` it stands for
} Token;

static bool digest_of(Text token, unsigned char digest[DIGEST_BYTES]) {
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, token.data, token.size, digest) == 0;
}

static bool is_one_word(const char *text) {
    const char *end = text;
    while (isgraph((unsigned char)*end))
        end++;
    return end > text && !*end;
}

static bool add_token(Tokens *tokens, char *line, Error *error) {
    char *secret = line_split(line, ':');
    secret = secret ? bare_value(secret) : NULL;
    Token token = {.first_of_its_name = tokens->count};
    if (!secret || !*line || strlen(line) >= sizeof token.caller.name || !is_one_word(secret))
        return fail(
            error, ERROR_INVALID_FIELD,
            "write name:token, with a name of 1 to %zu bytes and a token of ASCII without spaces",
            sizeof token.caller.name - 1);
    Token *grown = reallocarray(tokens->items, tokens->count + 1, sizeof token);
    tokens->items = grown ? grown : tokens->items;
    if (!grown || !digest_of(text_of(secret), token.digest))
        return fail_no_memory(error);
    COPY_STRING(token.caller.name, line);
    for (const Token *other = grown; other < grown + tokens->count; other++) {
        if (!memcmp(other->digest, token.digest, DIGEST_BYTES))
            return fail(error, ERROR_INVALID_FIELD, "this token stands on an earlier line too");
        if (!strcmp(other->caller.name, line))
            token.first_of_its_name = other->first_of_its_name;
    }
    grown[tokens->count++] = token;
    return true;
}

bool tokens_read(Tokens *tokens, const char *path, Error *error) {
    *tokens = (Tokens){0};
    if (!path)
        return true;
    AUTO_FREE char *text = settings_file_read(path, error);
    if (!text)
        return false;
    Lines lines = {path, text};
    for (char *line; (line = lines_next(&lines));)
        if (!add_token(tokens, line, error))
            return lines_blame(&lines, error);
    return tokens->count || fail(error, ERROR_INVALID_FIELD, "%s has no name:token line", path);
}

void tokens_release(Tokens *tokens) {
    free(tokens->items);
}

Caller *tokens_identify(Tokens *tokens, Text authorization, Error *error) {
    if (!tokens->count)
        return &tokens->anyone;
    Text secret = text_trim(authorization);
    bool is_bearer = text_is_any_case(text_split(&secret, text_of(" ")), "Bearer") && secret.size;
    unsigned char digest[DIGEST_BYTES];
    Caller *found = NULL;
    if (is_bearer && digest_of(text_trim(secret), digest))
        for (const Token *token = tokens->items; token < tokens->items + tokens->count; token++)
            if (gnutls_memcmp(token->digest, digest, DIGEST_BYTES) == 0)
                found = &tokens->items[token->first_of_its_name].caller;
    if (!found)
        error_set(error, ERROR_UNAUTHORIZED,
                  is_bearer ? "This token is not known."
                            : "Send the header `Authorization: Bearer TOKEN`.");
    return found;
}
