// Shows an estimate, running or finished: its table, its warnings and its plot.
'use strict';

/** @typedef {{samples: number, mean: *, std_error: *, ci95?: *}} Estimate */
/** @typedef {{name: string, mean: number, error: number, low: number, high: number}} Output */

/** @type {Estimate[]} */
let plottedHistory = [];

/**
 * Lists an estimate's outputs, whether its `mean` is a number, a list or a dict. The daemon sends
 * non-finite values as strings.
 * @param {Estimate} estimate
 * @returns {Output[]}
 */
function outputsOf(estimate) {
    const isScalar = typeof estimate.mean !== 'object';
    const names = isScalar ? [ 'value' ] : Object.keys(estimate.mean);
    return names.map(name => {
        const own = values => isScalar ? values : values[name];
        const mean = Number(own(estimate.mean)), error = Number(own(estimate.std_error));
        const normal = [ mean - 1.96 * error, mean + 1.96 * error ];
        const [low, high] = estimate.ci95 ? own(estimate.ci95).map(Number) : normal;
        return {name, mean, error, low, high};
    });
}

/** @param {Output} output */
function outputRow({name, mean, error, low, high}) {
    const show = value => formatToError(value, error);
    const cells = [ name, `${show(mean)} \u00b1 ${show(error)}`, `${show(low)} to ${show(high)}` ];
    return element('tr', '', ...cells.map(text => element('td', '', text)));
}

function plotChosenOutput() {
    const index = byId('plotted').selectedIndex;
    const points =
        plottedHistory.map(each => ({...outputsOf(each)[index], samples : each.samples}));
    drawPlot(byId('plot'), points.filter(each => Number.isFinite(each.high - each.low)));
}

/** @param {Estimate[]} history The estimates so far; the last is the current estimate. */
function showHistory(history) {
    const outputs = history.slice(-1).flatMap(outputsOf);
    plottedHistory = history;
    byId('outputs').hidden = !outputs.length;
    byId('plotted-label').hidden = outputs.length < 2;
    fill('output-rows', ...outputs.map(outputRow));
    if (outputs.length) // the user's choice survives if the next run has the same outputs
        fill('plotted', ...outputs.map(each => new Option(each.name)));
    plotChosenOutput();
}

/** @param {{detail: string, output?: string|number}} warning */
function warningItem({detail, output}) {
    return element('li', '', output === undefined ? detail : `${output}: ${detail}`);
}

/** @param {Object} answer The response of `POST /v1/montecarlo`. */
function showAnswer(answer) {
    const {samples, method, seed, stopped, device} = answer;
    showHistory([...answer.history.slice(0, -1), answer ]);
    fill('warnings', ...answer.warnings.map(warningItem));
    const facts = [
        `${samples.toLocaleString('en')} samples by ${method}`,
        `seed ${seed}`,
        `stopped on ${stopped}`,
        `${formatDuration(answer.timing_ms.compute)} on ${device}`,
    ];
    fill('formula-summary', joinFacts(...facts));
}

byId('plotted').addEventListener('change', plotChosenOutput);
new ResizeObserver(plotChosenOutput).observe(byId('plot'));
