// What the two panels that run formulas share: a run as an asynchronous job, with its progress, its
// cancelling and its errors.
'use strict';

/** @typedef {{path?: string, isFinished?: boolean}} FormulaRun `path` is set on acceptance. */
/** @typedef {{headers: Headers, body: Blob}} Answer */

/** The codes of the errors whose `line` is a line of the formula. */
const FORMULA_ERROR_CODES = [ 'formula_error', 'sample_error', 'value_error' ];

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

/** A form with a formula editor, which has at most one job running. */
class FormulaPanel {
    /** @type {?FormulaRun} The run that the panel shows. Any other was cancelled or replaced. */
    #current = null;

    /**
     * @param {{form: string, run: string, cancel: string, progress: string, answer: string,
     *          summary: string, problem: string}} ids The ids of the panel's elements.
     */
    constructor(ids) {
        this.ids = ids;
        byId(ids.cancel).addEventListener('click', () => this.#setRun(null, 'Cancelled.'));
        byId(ids.form).addEventListener('keydown', event => {
            if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) {
                event.preventDefault();
                byId(ids.form).requestSubmit();
            }
        });
        // An asynchronous job would keep running after the page has closed.
        addEventListener('pagehide', () => this.#current?.path && forgetRun(this.#current));
    }

    /**
     * Runs a job in place of the current job, and shows its error if it fails.
     * @template Result
     * @param {string} path
     * @param {Fields} fields
     * @param {(status: Object) => void} onStatus Is given each status of the unfinished job.
     * @param {(answer: Answer) => Promise<Result>} decode
     * @returns {Promise<{result?: Result, problem?: Problem}>} Neither member is set if the run was
     *     cancelled or replaced.
     */
    async run(path, fields, onStatus, decode) {
        const run = {}, outcome = {};
        this.#setRun(run, 'Starting\u2026');
        fill(this.ids.problem);
        try {
            const answer = await this.#answerOf(run, path, fields, onStatus);
            outcome.result = answer && await decode(answer);
        } catch (problem) {
            outcome.problem = problem;
        }
        if (run !== this.#current)
            return {};
        this.#setRun(null, '');
        if (outcome.problem)
            fill(this.ids.problem, outcome.problem.message);
        if (outcome.problem?.line && FORMULA_ERROR_CODES.includes(outcome.problem.code))
            this.#pointAt(fields.formula, outcome.problem);
        return outcome;
    }

    /**
     * @param {?FormulaRun} run
     * @param {string} summary
     */
    #setRun(run, summary) {
        this.#current = run;
        if (!run && document.activeElement === byId(this.ids.cancel))
            byId(this.ids.run).focus();
        byId(this.ids.cancel).disabled = !run;
        byId(this.ids.progress).value = 0;
        byId(this.ids.answer).setAttribute('aria-busy', Boolean(run));
        fill(this.ids.summary, summary);
    }

    /** @returns {Promise<?Answer>} The answer, or null if the run was cancelled or replaced. */
    async #answerOf(run, path, fields, onStatus) {
        const options = {...postOptions(fields), headers : {Prefer : 'respond-async'}};
        const {job} = await requestJson(path, options);
        run.path = `v1/jobs/${job}`;
        try {
            await this.#follow(run, onStatus);
            return run === this.#current ? await request(`${run.path}/result`, {}) : null;
        } finally {
            forgetRun(run);
        }
    }

    /** Shows a job's progress until the job ends or is no longer wanted. */
    async #follow(run, onStatus) {
        for (let wait = 20; run === this.#current; wait = Math.min(1.5 * wait, 250)) {
            const status = await requestJson(run.path);
            run.isFinished = status.state !== 'queued' && status.state !== 'running';
            if (run.isFinished || run !== this.#current)
                return;
            byId(this.ids.progress).value = status.progress;
            onStatus(status);
            await pause(wait);
        }
    }

    /**
     * Quotes the line that has the error, and moves the cursor there unless the formula has
     * changed.
     * @param {string} formula
     * @param {{line: number, column?: number}} place The column counts code points.
     */
    #pointAt(formula, {line, column}) {
        const lines = formula.split('\n'), text = lines[line - 1] ?? '', margin = `${line} | `;
        const before = Array.from(text).slice(0, (column ?? 1) - 1).join('');
        const indent = (margin + before).replace(/[^\t]/gu, ' ');
        byId(this.ids.problem).append(element('pre', '', `${margin}${text}\n${indent}^`));
        const editor = byId(this.ids.form).querySelector('textarea');
        if (editor.value !== formula)
            return;
        const offset = [...lines.slice(0, line - 1), before ].join('\n').length;
        editor.setSelectionRange(offset, offset);
        editor.focus();
    }
}
