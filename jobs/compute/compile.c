// Compiles an array formula: binds its inputs, interprets it, and makes a graph for its outputs.
#include "jobs/compute/compile.h"

#include "jobs/compute/interpreter/interpreter.h"

// A bare list this short is compiled in, so that it can give a shape or a filter's sizes.
enum { MAX_KNOWN_LIST = 16 };

// The state of compiling one array formula.
typedef struct {
    JobPlan *plan;
    ArrayFormulaWithInputs *formula;
    CompilerMemory workspace;
    const AstNode *tree;
    Tensor tensors[MAX_COMPUTE_INPUTS]; // the graph's tensor for each input that is an array
    ArrayIrBuilder ir;
    PyInterpreter py;
    PyValue result;
} ArrayFormulaCompilation;

static bool mentions(const AstNode *node, StringView name, DidYouMeanSearch *nearest) {
    if (node->kind == AST_NAME && nearest)
        nearest_offer(nearest, node->name);
    bool is_found = node->kind == AST_NAME && same_name(node->name, name);
    for (int i = 0; i < node->count && !is_found; i++)
        is_found = mentions(node->children[i], name, nearest);
    return is_found;
}

static bool check_read(const AstNode *tree, const ArrayFormulaNamedInput *input, Error *error) {
    DidYouMeanSearch nearest = {.word = text_of(input->name)};
    if (mentions(tree, nearest.word, NULL))
        return true;
    mentions(tree, nearest.word, &nearest);
    error_set(error, ERROR_UNKNOWN_FIELD,
              "`%.*s` is not a field of this request, and the formula does not read it.",
              SHOWN(nearest.word));
    if (nearest_is_close(&nearest))
        error_append(error, " Did you mean `%.*s`?", SHOWN(nearest.best));
    return error_blame(error, input->field);
}

static bool is_known_list(const Array *array) {
    return array->untyped && shape_count(&array->shape) <= MAX_KNOWN_LIST &&
           (array->dtype == DTYPE_INT64 || array->dtype == DTYPE_FLOAT64);
}

static void parse_and_add_inputs(ArrayFormulaCompilation *job) {
    Error *error = job->workspace.error;
    job->tree = parse_formula(&job->workspace, job->formula->source, DIALECT_ARRAYS);
    for (size_t i = 0; i < job->formula->input_count; i++) {
        const ArrayFormulaNamedInput *input = &job->formula->inputs[i];
        bool needs_buffer = input->kind == INPUT_ARRAY && !is_known_list(&input->value->array);
        if (!check_read(job->tree, input, error) ||
            (needs_buffer && !plan_input(job->plan, input->value, input->value->array.dtype,
                                         &job->tensors[i], error)))
            abort_compilation(&job->workspace);
    }
}

static PyValue value_of_input(ArrayFormulaCompilation *job, size_t index) {
    const ArrayFormulaNamedInput *input = &job->formula->inputs[index];
    if (input->kind == INPUT_FLOAT)
        return py_float(input->real);
    if (input->kind != INPUT_ARRAY)
        return input->kind == INPUT_INT ? py_int(input->whole) : py_bool(input->whole);
    const Array *array = &input->value->array;
    if (!is_known_list(array))
        return py_ndarray(&job->ir, ir_input(&job->ir, job->tensors[index]));
    ElementValue *values = NEW(&job->workspace, ElementValue, MAX_KNOWN_LIST);
    if (array_bytes(array))
        memcpy(values, array->data, array_bytes(array));
    return py_ndarray(&job->ir, ir_constant(&job->ir, array->dtype, array->shape, values));
}

static void interpret(ArrayFormulaCompilation *job) {
    PyInterpreter *py = &job->py;
    ir_start(&job->ir, &job->workspace, &job->plan->graph);
    job->ir.seed = job->formula->seed;
    *py = (PyInterpreter){&job->ir,
                          {.is_reachable = true, .iterations = 1},
                          .prefers_unrolling = py->prefers_unrolling};
    py_enter_scope(py, NULL);
    for (size_t i = 0; i < job->formula->input_count; i++)
        py_bind(py, text_of(job->formula->inputs[i].name), value_of_input(job, i));
    const AstNode *last = last_child(job->tree);
    // A last statement that is a `return` is run too, so that py_run refuses it.
    int statement_count = last->kind == AST_RETURN ? job->tree->count : job->tree->count - 1;
    for (int i = 0; i < statement_count; i++) {
        py_run(py, job->tree->children[i]);
        py_check_reachable(py);
    }
    job->result = py_evaluate(py, last);
}

// A list of numbers, such as a shape, becomes an array.
static ArrayExpr *output_array(ArrayIrBuilder *ir, PyValue value) {
    bool is_usable = py_is_numeric(value) || py_is_list_or_tuple(value);
    for (int i = 0; i < value.count; i++)
        is_usable &= value.items[i].kind != PY_ARRAY || !value.items[i].array->shape.rank;
    if (!is_usable)
        ir_refuse(ir,
                  "An output must be an array or a number, but this is %s. Name several in a dict, "
                  "as in {\"a\": a, \"b\": b}, or join them with np.stack.",
                  py_describe(ir, value));
    return py_to_array(ir, value);
}

static void add_outputs(ArrayFormulaCompilation *job) {
    job->workspace.is_hurried = false; // what is left takes time in proportion to what is done
    ArrayIrBuilder *ir = &job->ir;
    PyValue result = job->result;
    bool is_dict = result.kind == PY_DICT;
    int count = is_dict ? result.count : 1;
    job->workspace.location = last_child(job->tree)->location;
    if (count < 1 || count > MAX_COMPUTE_OUTPUTS)
        ir_refuse(ir, "A formula may have from 1 to %d outputs, but this has %d.",
                  MAX_COMPUTE_OUTPUTS, count);
    ArrayExpr *arrays[MAX_COMPUTE_OUTPUTS];
    for (int i = 0; i < count; i++)
        arrays[i] = output_array(ir, is_dict ? result.items[i] : result);
    ArrayIrStatement *moves = ir_add_moves(ir);
    for (int i = 0; i < count; i++) {
        StringView key = is_dict ? result.keys[i] : text_of("result");
        if (memchr(key.data, 0, key.size))
            ir_refuse(ir, "An output's name cannot hold the character U+0000.");
        char *name = memcpy(NEW(&job->workspace, char, key.size + 1), key.data, key.size);
        Tensor output;
        if (!plan_output(job->plan, name, arrays[i]->dtype, arrays[i]->shape, &output,
                         job->workspace.error))
            abort_compilation(&job->workspace);
        ir_output(ir, moves, output, arrays[i]);
    }
    ir_emit(ir);
    job->formula->gives_dict = is_dict;
    job->formula->uses_random = ir->random_calls > 0;
}

// Runs one step of compiling. abort_compilation jumps back to here.
static bool try_step(void (*step)(ArrayFormulaCompilation *), ArrayFormulaCompilation *job) {
    if (setjmp(job->workspace.abort_target))
        return false;
    step(job);
    return true;
}

// A number that a rolled loop computes may turn out to be needed for a shape. With the loops
// unrolled it may be known; if that fails too, the first error stands.
static bool try_unrolled(ArrayFormulaCompilation *job) {
    Error *error = job->workspace.error, first = *error;
    if (error->code != ERROR_FORMULA || !job->ir.lacked_known_number || !job->py.has_rolled_loop)
        return false;
    job->py.prefers_unrolling = true;
    if (try_step(interpret, job))
        return true;
    *error = error->code == ERROR_FORMULA ? first : *error;
    return false;
}

bool compute_compile(JobPlan *plan, ArrayFormulaWithInputs *formula, Error *error) {
    // Attempts that fail may be followed by one that works, so the caller's Error is set only at
    // the end.
    Error latest;
    ArrayFormulaCompilation job = {plan, formula, {.error = &latest, .location = {1, 1}}};
    job.workspace.is_hurried = plan->is_on_event_loop;
    bool is_compiled = try_step(parse_and_add_inputs, &job) &&
                       (try_step(interpret, &job) || try_unrolled(&job)) &&
                       try_step(add_outputs, &job);
    plan->needs_thread = job.workspace.needs_more_time;
    workspace_release(&job.workspace);
    if (!is_compiled)
        *error = latest;
    return is_compiled;
}
