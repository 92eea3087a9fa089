// A formula's own functions. Each call lowers the body anew, for the arguments that it has.
#include "formula/lower/compiler.h"

void lower_definition(Compiler *compiler, const Node *node) {
    Variable *variable = find_variable(compiler, node->name);
    if (variable->bindings > 1 || compiler->context.loops)
        refuse(compiler, node,
               "Define `%.*s` once, outside any loop, and use its name for nothing else.",
               SHOWN(node->name));
    Definition *definition = NEW(compiler->workspace, Definition, 1);
    *definition = (Definition){node, compiler->context.scope,
                               NEW(compiler->workspace, Value, node->count), false};
    for (int i = 0; i < node->count - 1; i++) {
        const Node *fallback = node->children[i]->children[0];
        if (fallback->kind != NODE_OMITTED)
            definition->defaults[i] = number_value(lower_number(compiler, fallback));
    }
    note_changes_of(compiler, node);
    bind_name(compiler, node, variable, (Value){.kind = VALUE_FUNCTION, .definition = definition});
}

static noreturn void refuse_mixed_returns(Compiler *compiler, const Node *node) {
    try_pinning(compiler, compiler->context.call->end->region->sources & ~FROM_DRAW);
    refuse(compiler, node,
           "Every way through a function must end in `return`, with a number or with a list of one "
           "length.");
}

void lower_return(Compiler *compiler, const Node *node) {
    Call *call = compiler->context.call;
    if (!call)
        refuse(compiler, node, "Leave out `return`: the formula's last line is its result.");
    const Node *given = node->children[0];
    Value value = given->kind == NODE_OMITTED ? (Value){0} : lower_value(compiler, given);
    if (!call->returns++ &&
        (value.kind == VALUE_NOTHING || is_sure_to_leave(compiler, call->end))) {
        call->result = value;
    } else if (value.kind != VALUE_NOTHING || call->result.kind != VALUE_NOTHING) {
        if (call->returns == 1)
            call->result = new_value(compiler, value.type);
        if (value.kind == VALUE_NOTHING || call->result.kind == VALUE_NOTHING ||
            !same_type(compiler, call->result.type, value.type))
            refuse_mixed_returns(compiler, node);
        write_view(compiler, call->result, value);
        call->result.origins = join_links(compiler, call->result.origins, value.origins);
    }
    leave_block(compiler, call->end);
}

void lower_arguments(Compiler *compiler, const Node *call, const Text *names, int count,
                     Value *values) {
    for (int i = 0; i < call->count; i++) {
        const Node *argument = call->children[i];
        bool is_named = argument->kind == NODE_KEYED;
        int place = is_named ? 0 : i;
        while (is_named && place < count && !same_name(names[place], argument->name))
            place++;
        if (place >= count && is_named)
            refuse(compiler, argument, "`%.*s` has no parameter `%.*s`.%s", SHOWN(call->name),
                   SHOWN(argument->name),
                   text_is(argument->name, "size")
                       ? " For several draws write [normal() for _ in range(n)]."
                       : "");
        if (place >= count)
            refuse(compiler, argument, "`%.*s` takes at most %d arguments.", SHOWN(call->name),
                   count);
        if (values[place].kind != VALUE_NOTHING)
            refuse(compiler, argument, "`%.*s` is given twice.", SHOWN(names[place]));
        argument = is_named ? argument->children[0] : argument;
        values[place] =
            (argument->kind == NODE_NAME ? lower_anything : lower_value)(compiler, argument);
    }
    compiler->workspace->place = call->place;
}

static Value *match_arguments(Compiler *compiler, const Node *node, const Definition *definition) {
    int count = definition->node->count - 1;
    Text *names = NEW(compiler->workspace, Text, count);
    Value *values = NEW(compiler->workspace, Value, count);
    for (int i = 0; i < count; i++)
        names[i] = definition->node->children[i]->name;
    lower_arguments(compiler, node, names, count, values);
    for (int i = 0; i < count; i++) {
        if (values[i].kind == VALUE_NOTHING)
            values[i] = definition->defaults[i];
        if (values[i].kind == VALUE_NOTHING)
            refuse(compiler, node, "`%.*s` needs a value for `%.*s`.", SHOWN(node->name),
                   SHOWN(names[i]));
    }
    return values;
}

static void enter_function(Compiler *compiler, const Definition *definition,
                           const Value *arguments) {
    const Node *node = definition->node;
    compiler->context.loop_end = compiler->context.turn_end = NULL;
    compiler->context.loops = 0;
    enter_scope(compiler, definition->scope);
    for (int i = 0; i < node->count - 1; i++)
        declare(compiler, node->children[i]->name);
    declare_assigned(compiler, last_child(node));
    for (int i = 0; i < node->count - 1; i++)
        bind_parameter(compiler, node->children[i], compiler->context.scope->variables[i],
                       arguments[i]);
}

static Value inline_call(Compiler *compiler, const Node *node, Definition *definition) {
    const Value *arguments = match_arguments(compiler, node, definition);
    if (definition->running)
        refuse(compiler, node, "A function cannot call itself. Write a loop.");
    count_step(compiler);
    Context outside = compiler->context;
    const Link *assigned = compiler->flow.assigned;
    Block end = begin_block(compiler);
    Call call = {.end = &end};
    compiler->context.call = &call;
    definition->running = true;
    enter_function(compiler, definition, arguments);
    lower_statement(compiler, last_child(definition->node));
    if (compiler->flow.reachable && call.result.kind != VALUE_NOTHING)
        refuse_mixed_returns(compiler, definition->node);
    definition->running = false;
    end_block(compiler, &end);
    leave_scope(compiler, &outside, assigned, &call.result);
    return call.result.kind == VALUE_LIST ? read_view(compiler, call.result) : call.result;
}

Value lower_call(Compiler *compiler, const Node *node) {
    Variable *variable = own_variable(compiler, node->name);
    if (variable) {
        Value callee = read_variable(compiler, node, variable);
        if (callee.kind != VALUE_FUNCTION)
            refuse(compiler, node, "`%.*s` is not a function here. Write * for a product.",
                   SHOWN(node->name));
        return inline_call(compiler, node, callee.definition);
    }
    Value result;
    if (!lower_builtin(compiler, node, &result) && !lower_draw(compiler, node, &result))
        refuse_unknown(compiler, node);
    return result;
}
