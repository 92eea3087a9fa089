// Scales and axes, and the plot of a mean inside its 95% band against a logarithmic axis of
// samples.
'use strict';

/** @typedef {{samples: number, mean: number, low: number, high: number}} Point */
/** @typedef {{from: number, to: number, at: (value: number) => number}} Scale */

/**
 * @param {string} tag
 * @param {Object<string, string|number>} attributes
 * @param {...string} text
 */
function shape(tag, attributes, ...text) {
    const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes))
        node.setAttribute(name, value);
    node.append(...text);
    return node;
}

/**
 * Maps values to pixels.
 * @param {number[]} values
 * @param {number} slack The margin on each side if the values are (almost) all equal.
 * @param {number} start
 * @param {number} end
 * @returns {Scale}
 */
function scaleOf(values, slack, start, end) {
    const least = Math.min(...values), most = Math.max(...values);
    const margin = most - least > 1e-12 * slack ? 0.03 * (most - least) : slack;
    const from = least - margin, to = most + margin;
    return {from, to, at : value => start + (value - from) / (to - from) * (end - start)};
}

/**
 * Returns the multiples of `step` that lie within a scale.
 * @param {Scale} scale
 * @param {number} step
 */
function ticksOf({from, to}, step) {
    const first = Math.ceil(from / step), length = Math.floor(to / step) - first + 1;
    return Array.from({length}, (_, i) => (first + i) * step);
}

/**
 * Returns a round step (1, 2 or 5 times a power of ten) that gives up to six ticks.
 * @param {Scale} scale
 */
function roundStep({from, to}) {
    const rough = (to - from) / 6, unit = 10 ** exponentOf(rough);
    return unit * ([ 1, 2, 5 ].find(factor => factor * unit >= rough) ?? 10);
}

/**
 * Returns the ticks of a vertical scale, with their labels.
 * @param {Scale} y
 */
function levelsOf(y) {
    const step = roundStep(y), place = exponentOf(step);
    return new Map(ticksOf(y, step).map(tick => [tick, formatToPlace(tick, place)]));
}

/**
 * Estimates the pixels that the longest label needs.
 * @param {Map<number, string>} levels
 */
function labelWidth(levels) {
    return 6.5 * Math.max(...Array.from(levels.values(), words => words.length));
}

/**
 * @param {Scale} x The scale of log10(samples).
 * @param {Scale} y
 */
function sampleAxis(x, y) {
    const y1 = y.at(y.from), y2 = y.at(y.to);
    const powers = ticksOf(x, Math.ceil((x.to - x.from) / 7));
    const ticks = powers.length > 1 ? powers : ticksOf(x, (x.to - x.from) / 3);
    const words = new Intl.NumberFormat('en', {notation : 'compact'});
    return ticks.flatMap(tick => {
        const at = x.at(tick);
        const label = shape('text', {x : at, y : y1 + 12}, words.format(10 ** tick));
        return [ shape('line', {class : 'grid', x1 : at, x2 : at, y1, y2}), label ];
    });
}

/**
 * @param {Scale} x
 * @param {Scale} y
 * @param {Map<number, string>} levels
 */
function levelAxis(x, y, levels) {
    const x1 = x.at(x.from), x2 = x.at(x.to);
    return [...levels ].flatMap(([ level, words ]) => {
        const at = y.at(level);
        const label = shape('text', {class : 'level', x : x1 - 6, y : at}, words);
        return [ shape('line', {class : 'grid', x1, x2, y1 : at, y2 : at}), label ];
    });
}

/**
 * @param {Scale} x
 * @param {Scale} y
 * @param {Point[]} points
 */
function curves(x, y, points) {
    const trace = key => points.map(each => [x.at(Math.log10(each.samples)), y.at(each[key])]);
    const outline = trace('high').concat(trace('low').reverse());
    const [cx, cy] = trace('mean').at(-1);
    return [
        shape('polygon', {class : 'band', points : outline.join(' ')}),
        shape('polyline', {class : 'mean', points : trace('mean').join(' ')}),
        shape('circle', {cx, cy, r : 3.5}),
    ];
}

/**
 * @param {SVGSVGElement} svg
 * @param {Point[]} points
 */
function drawPlot(svg, points) {
    svg.replaceChildren();
    if (!points.length)
        return;
    const {width, height} = svg.getBoundingClientRect();
    const bounds = points.flatMap(each => [each.low, each.high]);
    const y = scaleOf(bounds, Math.abs(bounds[0]) / 10 || 1, height - 38, 8);
    const levels = levelsOf(y), left = 26 + labelWidth(levels);
    const x = scaleOf(points.map(each => Math.log10(each.samples)), 1, left, width - 12);
    svg.append(...sampleAxis(x, y), ...levelAxis(x, y, levels), ...curves(x, y, points),
               shape('text', {x : (left + width) / 2, y : height - 7}, 'samples (log scale)'),
               shape('text', {transform : `translate(7 ${height / 2 - 15}) rotate(-90)`},
                     'mean and 95% band'));
}
