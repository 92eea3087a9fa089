#include "protocol/api/inputs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/arrays/convert.h"
#include "protocol/formats/json_value.h"

static StringView without_prefix(StringView field_name) {
    return text_after(field_name,
                      text_starts_with(field_name, INPUT_PREFIX) ? strlen(INPUT_PREFIX) : 0);
}

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

// Removes the text's first word, and all that stands before the word. At the end of the text, the
// returned word is empty.
static StringView next_word(StringView *text) {
    while (text->size && !is_word_byte(text->data[0]))
        *text = text_after(*text, 1);
    StringView word = {text->data, 0};
    while (word.size < text->size && is_word_byte(text->data[word.size]))
        word.size++;
    *text = text_after(*text, word.size);
    return word;
}

bool is_input_name(StringView field_name) {
    StringView name = without_prefix(field_name), rest = name;
    return name.size && name.size <= MAX_INPUT_NAME && !isdigit((unsigned char)name.data[0]) &&
           next_word(&rest).size == name.size;
}

FormulaInputField *inputs_add(RequestInputs *inputs, StringView field_name, Error *error) {
    StringView name = without_prefix(field_name);
    for (size_t i = 0; i < inputs->count; i++)
        if (text_is(name, inputs->items[i].name))
            return error_set_invalid(error, inputs->items[i].field_name, "`%s` is given twice.",
                                     inputs->items[i].name),
                   NULL;
    if (inputs->count == MAX_INPUTS)
        return error_set_too_large(error, MAX_INPUTS, "A formula may have %d inputs.", MAX_INPUTS),
               NULL;
    if (!inputs->items && !(inputs->items = malloc(MAX_INPUTS * sizeof *inputs->items)))
        return (void)fail_no_memory(error), NULL;
    FormulaInputField *input = &inputs->items[inputs->count++];
    *input = (FormulaInputField){
        .name = input->field_name + (name.data - field_name.data),
        .field = {input->field_name, "an input", FIELD_ARRAY, .is_input = true},
    };
    memcpy(input->field_name, field_name.data, field_name.size);
    input->value = field_value_default(&input->field);
    input->value.given = true;
    return input;
}

// In a query or a form, a bare number is read as in JSON, and not as a CSV of one cell. A boolean
// may be in any letter case there, since Python's urlencode writes True.
static bool parse_text(FormulaInputField *input, const RequestFieldParseContext *context,
                       Error *error) {
    StringView text = text_trim(scanner_rest(&input->text));
    bool is_true = text_is_any_case(text, "true");
    if (input->parse != field_value_from_json && (is_true || text_is_any_case(text, "false")))
        return field_value_from_json(context, &input->value,
                                     scanner_of(text_of(is_true ? "true" : "false")), error);
    FieldParser *parse = json_is_one_value(input->text) ? field_value_from_json : input->parse;
    return parse(context, &input->value, input->text, error);
}

bool input_parse(FormulaInputField *input, const RequestFieldParseContext *context, Error *error) {
    Array *array = &input->value.array;
    if (input->parse && !parse_text(input, context, error))
        return false;
    array->shape = shape_as_line(&input->value);
    return array->is_kept || array_normalize_bools(array, context->arrays.lease, error);
}

bool formula_mentions(StringView formula, const FormulaInputField *input) {
    for (StringView word; (word = next_word(&formula)).size;)
        if (text_is(word, input->name))
            return true;
    return false;
}

void offer_formula_words(StringView formula, DidYouMeanSearch *nearest) {
    for (StringView word; (word = next_word(&formula)).size;)
        if (!isdigit((unsigned char)word.data[0]))
            nearest_offer(nearest, word);
}
