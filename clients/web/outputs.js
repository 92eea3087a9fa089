// Shows the outputs of an array formula: a number as text, a vector as a plot, a matrix or an image
// as a picture, and more axes as slices. Every output can be saved as a .npy file.
'use strict';

/** An array with no more values than this has them written out too. */
const MAX_LISTED_VALUES = 32;

/** @type {WeakMap<Element, () => void>} The function that draws each plot and picture. */
const painters = new WeakMap();
const viewSizes = new ResizeObserver(views => views.forEach(({target}) => painters.get(target)()));

/**
 * Has a plot or a picture drawn once it has a size, and again whenever that size changes.
 * @param {Element} view
 * @param {string} label
 * @param {() => void} paint
 */
function framed(view, label, paint) {
    view.setAttribute('role', 'img');
    view.setAttribute('aria-label', label);
    painters.set(view, paint);
    viewSizes.observe(view);
    return element('div', '', view);
}

/**
 * Splits a shape as the daemon's images are laid out: a last axis of 3 or 4 holds colours if there
 * are at least three axes. Other axes of length 1 are ignored.
 * @param {number[]} shape
 * @returns {{axes: {axis: number, length: number}[], channels: number}}
 */
function layoutOf(shape) {
    const axes = shape.map((length, axis) => ({axis, length}));
    if (shape.length > 2 && [ 3, 4 ].includes(shape.at(-1))) {
        const stacks = axes.slice(0, -3).filter(each => each.length > 1);
        return {axes : [...stacks, ...axes.slice(-3, -1) ], channels : shape.at(-1)};
    }
    return {axes : axes.filter(each => each.length > 1), channels : 1};
}

/**
 * Returns a slider that picks an index along one axis, and starts in the middle.
 * @param {string} name
 * @param {{axis: number, length: number}} along
 * @param {() => void} repaint
 */
function sliceSlider(name, {axis, length}, repaint) {
    const settings = {type : 'range', max : length - 1, value : Math.floor(length / 2)};
    const slider = Object.assign(element('input', ''), settings), place = element('span', '');
    const showPlace = () => place.textContent =
        `Axis ${axis}: ${slider.value} of 0\u2013${slider.max}`;
    slider.ariaLabel = `Slice of ${name} along axis ${axis}`;
    slider.addEventListener('input', showPlace);
    slider.addEventListener('input', repaint);
    showPlace();
    return element('label', '', place, slider);
}

/**
 * Returns a picture with its sliders. All slices share one range, so that they can be compared.
 * @param {OutputArray} output
 */
function pictureView({name, dtype, shape, values}, {min = 0, max = 0}) {
    const {axes, channels} = layoutOf(shape), stacks = axes.slice(0, -2);
    const [height, width] = axes.slice(-2).map(each => each.length), isMask = dtype === 'bool';
    const isPhoto = dtype === 'uint8' && channels > 1;
    const [black, white] = isMask ? [ 0, 1 ] : isPhoto ? [ 0, 255 ] : [ min, max ].map(Number);
    const canvas = element('canvas', ''), size = height * width * channels;
    const paint = () => {
        const slice = stacks.reduce(
            (index, {length}, i) => index * length + sliders[i].control.valueAsNumber, 0);
        const own = values.subarray(slice * size, (slice + 1) * size);
        paintPicture(canvas, {values : own, height, width, channels, black, white, isMask});
    };
    const sliders = stacks.map(along => sliceSlider(name, along, paint));
    return [ framed(canvas, `A picture of ${name}`, paint), ...sliders ];
}

/** @param {OutputArray} output */
function vectorView({name, values}, range) {
    const svg = shape('svg', {class : 'plot'});
    return [ framed(svg, `A plot of ${name}`, () => plotVector(svg, values, range)) ];
}

/**
 * @param {string} dtype
 * @param {boolean} isGrey Whether the range is that of a grey picture, from black to white.
 */
function rangeNote({min, max, nans, infinities}, dtype, isGrey) {
    const note = element('p', 'note range'), show = value => formatValue(value, dtype, 4);
    if (min !== undefined) {
        const between = element('span', isGrey && min < max ? 'ramp' : '', ' to ');
        note.append(element('span', '', show(min), between, show(max)));
    }
    if (nans)
        note.append(element('span', 'nan', `${nans.toLocaleString('en')} NaN`));
    if (infinities)
        note.append(element('span', 'infinite', `${infinities.toLocaleString('en')} infinite`));
    return note;
}

/**
 * Writes out a small array, with a line for each run along its last axis.
 * @param {OutputArray} output
 */
function valueList({dtype, shape, values}) {
    const texts = Array.from(values, value => formatValue(value, dtype, 6)), lines = [];
    while (texts.length)
        lines.push(texts.splice(0, shape.at(-1)).join(', '));
    return element('pre', '', lines.join('\n'));
}

/** @param {OutputArray} output */
function viewOf(output) {
    const {dtype, values} = output, {axes, channels} = layoutOf(output.shape);
    if (!values?.length)
        return [ element('p', 'note', values ? 'It has no values.' : 'It is too large to show.') ];
    if (values.length === 1)
        return [ element('p', 'number', formatValue(values[0], dtype)) ];
    const range = rangeOf(values), isVector = axes.length === 1;
    return [
        ...(isVector ? vectorView : pictureView)(output, range),
        rangeNote(range, dtype, !isVector && channels === 1),
        ...(values.length <= MAX_LISTED_VALUES ? [ valueList(output) ] : []),
    ];
}

/** @param {OutputArray} output */
function outputFigure(output) {
    const {name, npy} = output, link = element('a', '', 'Save');
    Object.assign(link, {href : URL.createObjectURL(npy), download : `${name}.npy`});
    link.ariaLabel = `Save ${link.download}`;
    const type = element('span', 'note', formatType(output));
    const caption = element('figcaption', '', element('b', '', name), type, link);
    return element('figure', '', caption, ...viewOf(output));
}

/** @param {OutputArray[]} outputs */
function showOutputs(outputs) {
    const gallery = byId('compute-outputs');
    gallery.querySelectorAll('a').forEach(link => URL.revokeObjectURL(link.href));
    viewSizes.disconnect();
    gallery.replaceChildren(...outputs.map(outputFigure));
}
