// Plots a vector's values against their indexes.
'use strict';

/** Beyond these magnitudes the arithmetic of an axis would overflow or underflow. */
const MAX_PLOTTED = 1e300, MIN_PLOTTED = 1e-280;

/** A vector with more values is drawn without a dot for each. */
const MAX_DOTS = 64;

/** @param {number|bigint} value */
function plottable(value) {
    return Math.max(-MAX_PLOTTED, Math.min(Number(value), MAX_PLOTTED));
}

/**
 * @param {Scale} x
 * @param {number} baseline
 */
function indexAxis(x, baseline) {
    const words = new Intl.NumberFormat('en', {notation : 'compact', maximumFractionDigits : 2});
    return ticksOf(x, Math.max(roundStep(x), 1))
        .map(tick => shape('text', {x : x.at(tick), y : baseline}, words.format(Math.abs(tick))));
}

/**
 * Draws the least and the greatest value in each column of pixels, so that no spike is lost. A
 * vertical line marks a column that has a NaN or an infinity.
 * @param {Scale} x
 * @param {Scale} y
 * @param {ArrayLike<number|bigint>} values
 */
function vectorCurve(x, y, values) {
    const step = Math.ceil(values.length / Math.max(x.at(x.to) - x.at(x.from), 1));
    const marks = [], y1 = y.at(y.from), y2 = y.at(y.to);
    let path = '', command = 'M';
    for (let i = 0; i < values.length; i += step) {
        const {min, max, nans, infinities} = rangeOf(values.subarray(i, i + step)), at = x.at(i);
        if (nans || infinities)
            marks.push(
                shape('line', {class : nans ? 'nan' : 'infinite', x1 : at, x2 : at, y1, y2}));
        if (min === undefined) {
            command = 'M';
            continue;
        }
        const [low, high] = [ min, max ].map(value => y.at(plottable(value)));
        path += `${command}${at},${low}V${high}`;
        command = 'L';
        if (values.length <= MAX_DOTS)
            marks.push(shape('circle', {cx : at, cy : low, r : 2.5}));
    }
    return [ shape('path', {class : 'mean', d : path}), ...marks ];
}

/**
 * @param {SVGSVGElement} svg
 * @param {ArrayLike<number|bigint>} values
 * @param {{min?: number|bigint, max?: number|bigint}} range
 */
function plotVector(svg, values, {min = 0, max = 0}) {
    const {width, height} = svg.getBoundingClientRect();
    const bounds = [ min, max ].map(plottable), magnitude = Math.max(...bounds.map(Math.abs));
    const y = scaleOf(bounds, magnitude > MIN_PLOTTED ? magnitude / 10 : 1, height - 24, 10);
    const levels = levelsOf(y);
    const x = scaleOf([ 0, values.length - 1 ], 1, 14 + labelWidth(levels), width - 14);
    svg.replaceChildren(...levelAxis(x, y, levels), ...indexAxis(x, height - 11),
                        ...vectorCurve(x, y, values));
}
