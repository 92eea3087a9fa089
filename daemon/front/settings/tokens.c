#include "daemon/front/settings/tokens.h"

#include <ctype.h>
#include <gnutls/crypto.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/front/settings/credentials.h"
#include "daemon/front/settings/settings_file.h"

enum { DIGEST_BYTES = 32 };

// Only the SHA-256 digest of a token is stored. Digests have one length, so comparing them reveals
// nothing of a token's length.
typedef struct BearerToken {
    unsigned char digest[DIGEST_BYTES];
    ClientIdentity *caller;
} BearerToken;

static bool digest_of(StringView token, unsigned char digest[DIGEST_BYTES]) {
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, token.data, token.size, digest) == 0;
}

static bool is_one_word(const char *text) {
    const char *end = text;
    while (isgraph((unsigned char)*end))
        end++;
    return end > text && !*end;
}

static ClientIdentity *caller_named(BearerTokenTable *tokens, const char *name) {
    ClientIdentity *caller;
    SLIST_FOREACH (caller, &tokens->callers, next)
        if (!strcmp(caller->name, name))
            return caller;
    if ((caller = calloc(1, sizeof *caller))) {
        COPY_STRING(caller->name, name);
        SLIST_INSERT_HEAD(&tokens->callers, caller, next);
    }
    return caller;
}

static bool read_token(BearerTokenTable *tokens, char *line, BearerToken *token, Error *error) {
    char *secret = line_split(line, ':');
    secret = secret ? unquote_value(secret) : NULL;
    if (!secret || !*line || strlen(line) >= sizeof token->caller->name || !is_one_word(secret))
        return fail(
            error, ERROR_INVALID_FIELD,
            "write name:token, with a name of 1 to %zu bytes and a token of ASCII without spaces",
            sizeof token->caller->name - 1);
    return ((token->caller = caller_named(tokens, line)) &&
            digest_of(text_of(secret), token->digest)) ||
           fail_no_memory(error);
}

static bool check_is_new(const BearerToken *items, size_t index, Error *error) {
    for (size_t i = 0; i < index; i++)
        if (!memcmp(items[i].digest, items[index].digest, DIGEST_BYTES))
            return fail(error, ERROR_INVALID_FIELD, "this token stands on an earlier line too");
    return true;
}

bool tokens_read(BearerTokenTable *tokens, const DaemonOptions *options, Error *error) {
    CredentialPath path = credential_path(options->tokens, "tokens");
    if (!*path.text)
        return !tokens->count || fail(error, ERROR_NOT_FOUND, "their file has gone");
    AUTO_FREE char *text = settings_file_read(path.text, error);
    if (!text)
        return false;
    AUTO_FREE BearerToken *items = NULL;
    size_t count = 0;
    SettingsLineReader lines = {path.text, text};
    for (char *line; (line = lines_next(&lines)); count++) {
        BearerToken *grown = reallocarray(items, count + 1, sizeof *items);
        if (!grown)
            return fail_no_memory(error);
        items = grown;
        if (!read_token(tokens, line, &items[count], error) || !check_is_new(items, count, error))
            return lines_locate_error(&lines, error);
    }
    if (!count)
        return fail(error, ERROR_INVALID_FIELD, "%s has no name:token line", path.text);
    free(tokens->items);
    tokens->items = take_pointer(&items);
    tokens->count = count;
    return true;
}

void tokens_release(BearerTokenTable *tokens) {
    free(tokens->items);
    while (!SLIST_EMPTY(&tokens->callers)) {
        AUTO_FREE ClientIdentity *first = SLIST_FIRST(&tokens->callers);
        SLIST_REMOVE_HEAD(&tokens->callers, next);
    }
}

ClientIdentity *tokens_identify(BearerTokenTable *tokens, StringView authorization, Error *error) {
    if (!tokens->count)
        return &tokens->anyone;
    StringView secret = text_trim(authorization);
    bool is_bearer = text_is_any_case(text_split(&secret, text_of(" ")), "Bearer") && secret.size;
    unsigned char digest[DIGEST_BYTES];
    ClientIdentity *found = NULL;
    if (is_bearer && digest_of(text_trim(secret), digest))
        for (const BearerToken *token = tokens->items; token < tokens->items + tokens->count;
             token++)
            if (gnutls_memcmp(token->digest, digest, DIGEST_BYTES) == 0)
                found = token->caller;
    if (!found)
        error_set(error, ERROR_UNAUTHORIZED,
                  is_bearer ? "This token is not known."
                            : "Send the header `Authorization: Bearer TOKEN`.");
    return found;
}
