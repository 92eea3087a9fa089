// Formats numbers for people to read.
'use strict';

/** @param {...string} facts */
function joinFacts(...facts) {
    return facts.join(' \u00b7 ');
}

/** @param {number} bytes */
function formatBytes(bytes) {
    const units = [ 'B', 'KiB', 'MiB', 'GiB', 'TiB' ];
    const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
    return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/** @param {number} milliseconds */
function formatDuration(milliseconds) {
    const rounded = Number(milliseconds.toPrecision(3));
    return rounded < 1000 ? `${rounded} ms` : `${rounded / 1000} s`;
}

/**
 * Returns the power of ten of a number's first digit.
 * @param {number} value
 */
function exponentOf(value) {
    return Math.floor(Math.log10(Math.abs(value)));
}

/**
 * @param {number} value
 * @param {number} place The power of ten of the last digit to show.
 */
function formatToPlace(value, place) {
    if (place <= 0 && place >= -10)
        return value.toFixed(-place);
    const rounded = Math.round(value / 10 ** place) * 10 ** place;
    if (place > 0 && Math.abs(rounded) < 1e9)
        return rounded.toFixed();
    return rounded ? rounded.toExponential(Math.min(exponentOf(rounded) - place, 16)) : '0';
}

/**
 * Rounds a value to the second digit of its error, since later digits are noise.
 * @param {number} value
 * @param {number} error
 */
function formatToError(value, error) {
    const canRound = error > 0 && Number.isFinite(error) && Number.isFinite(value);
    return canRound ? formatToPlace(value, exponentOf(error) - 1) : String(value);
}

/** @param {{dtype: string, shape: number[]}} array */
function formatType({dtype, shape}) {
    return `${dtype} ${shape.join('\u00d7')}`.trim();
}

/**
 * Formats a value of an array. An integer is exact, and a float has the fewest digits that identify
 * it in its type, or as a float32 if its type is narrower.
 * @param {number|bigint} value
 * @param {string} dtype
 * @param {number} maxDigits
 */
function formatValue(value, dtype, maxDigits = 17) {
    if (dtype === 'bool')
        return value ? 'True' : 'False';
    if (!dtype.includes('float'))
        return String(value);
    const round = dtype === 'float64' ? Number : Math.fround;
    let digits = 1;
    while (digits < maxDigits && round(Number(value.toPrecision(digits))) !== value)
        digits++;
    return String(Number(value.toPrecision(digits)));
}
