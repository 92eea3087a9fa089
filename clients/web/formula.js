// The formula editor. It runs each formula as an asynchronous job, so that it can show the estimate
// as it converges.
'use strict';

/** @typedef {{path?: string, isFinished?: boolean}} FormulaRun `path` is set on acceptance. */

const formulaForm = byId('formula-form');

/** @type {?FormulaRun} The run that the panel shows. Any other has been cancelled or replaced. */
let currentRun = null;

function loadExample() {
    const example = {method : 'auto', ...EXAMPLES[byId('example').value]};
    for (const name of ['formula', 'constants', 'method', 'samples', 'rel_error'])
        formulaForm.elements[name].value = example[name] ?? '';
}

/**
 * @param {?FormulaRun} run
 * @param {string} summary
 */
function setRun(run, summary) {
    currentRun = run;
    if (!run && document.activeElement === byId('cancel'))
        byId('run').focus();
    byId('cancel').disabled = !run;
    byId('progress').value = 0;
    byId('estimate').setAttribute('aria-busy', Boolean(run));
    fill('formula-summary', summary);
}

/**
 * Quotes the line that has the error, and moves the cursor there unless the formula has changed.
 * @param {string} formula
 * @param {{line: number, column?: number}} place The column counts code points.
 */
function pointAt(formula, {line, column = 1}) {
    const lines = formula.split('\n'), text = lines[line - 1] ?? '', margin = `${line} | `;
    const before = Array.from(text).slice(0, column - 1).join('');
    const indent = (margin + before).replace(/[^\t]/gu, ' ');
    byId('formula-problem').append(element('pre', '', `${margin}${text}\n${indent}^`));
    const editor = formulaForm.elements.formula;
    if (editor.value !== formula)
        return;
    const offset = [...lines.slice(0, line - 1), before ].join('\n').length;
    editor.setSelectionRange(offset, offset);
    editor.focus();
}

/**
 * Shows a job's estimates until it ends or is no longer wanted.
 * @param {FormulaRun} run
 */
async function followRun(run) {
    const history = [];
    for (let wait = 20; run === currentRun; wait = Math.min(1.5 * wait, 250)) {
        const {state, progress, estimate} = await requestJson(run.path);
        run.isFinished = state !== 'queued' && state !== 'running';
        if (run.isFinished || run !== currentRun)
            return;
        byId('progress').value = progress;
        if (estimate) {
            // The newest point is replaced until it has 5% more samples than the previous point,
            // which limits the number of points in the plot.
            if (history.length > 1 && history.at(-1).samples < 1.05 * history.at(-2).samples)
                history.pop();
            history.push(estimate);
            showHistory(history);
            fill('formula-summary', `Running: ${estimate.samples.toLocaleString('en')} samples`);
        }
        await pause(wait);
    }
}

/**
 * Removes a job from the daemon. DELETE only cancels an unfinished job, so it is repeated.
 * @param {FormulaRun} run
 */
async function forgetRun({path, isFinished}) {
    try {
        await request(path, {method : 'DELETE', keepalive : true});
        if (!isFinished)
            setTimeout(forgetRun, 250, {path});
    } catch {
        // Either the job no longer exists or the daemon is unreachable; nothing is left to do.
    }
}

/**
 * @param {FormulaRun} run
 * @param {Fields} fields
 * @returns {Promise<?Object>} The answer, or null if the run was cancelled or replaced.
 */
async function answerOf(run, fields) {
    const options = {...postOptions(fields), headers : {Prefer : 'respond-async'}};
    const {job} = await requestJson('v1/montecarlo', options);
    run.path = `v1/jobs/${job}`;
    try {
        await followRun(run);
        return run === currentRun ? await requestJson(`${run.path}/result`) : null;
    } finally {
        forgetRun(run);
    }
}

/** @param {SubmitEvent} event */
async function runFormula(event) {
    event.preventDefault();
    const run = {}, fields = fieldsOf(formulaForm);
    setRun(run, 'Starting\u2026');
    fill('formula-problem');
    fill('warnings');
    showHistory([]);
    showCurl('v1/montecarlo', fields);
    try {
        const answer = await answerOf(run, fields);
        if (run !== currentRun)
            return;
        setRun(null, '');
        showAnswer(answer);
        // With the seed, the curl command reproduces this answer.
        showCurl('v1/montecarlo', {...fields, seed : String(answer.seed)});
    } catch (problem) {
        if (run !== currentRun)
            return;
        setRun(null, '');
        fill('formula-problem', problem.message);
        if (problem.line && [ 'formula_error', 'sample_error' ].includes(problem.code))
            pointAt(fields.formula, problem);
    }
}

/** @param {KeyboardEvent} event */
function runOnShortcut(event) {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) {
        event.preventDefault();
        formulaForm.requestSubmit();
    }
}

/** Cancels the current job, which would otherwise keep running after the page has closed. */
function abandonRun() {
    if (currentRun?.path)
        forgetRun(currentRun);
}

fill('example', ...Object.keys(EXAMPLES).map(name => new Option(name)));
loadExample();
byId('example').addEventListener('change', loadExample);
byId('cancel').addEventListener('click', () => setRun(null, 'Cancelled.'));
formulaForm.addEventListener('submit', runFormula);
formulaForm.addEventListener('keydown', runOnShortcut);
addEventListener('pagehide', abandonRun);
