// Paints a matrix or a colour image on a canvas.
'use strict';

/** The colours of values that are not finite. console.css gives them to the captions and plots. */
const NAN_COLOUR = [ 255, 0, 255, 255 ], INFINITY_COLOUR = [ 0, 190, 255, 255 ];

/** A picture whose sides are further apart than this is stretched to fill its frame. */
const MAX_ASPECT_RATIO = 8;

/**
 * @typedef {{values: ArrayLike<number|bigint>, height: number, width: number, channels: number,
 *            black: number, white: number, isMask: boolean}} Picture
 */

/**
 * Returns the colour of a block of a picture's pixels, which is their mean. So that rare values
 * still show in a shrunken picture, one NaN, one infinity or one True in a mask colours the block.
 * @param {Picture} picture
 * @param {number[]} rows The first row, and the row after the last.
 * @param {number[]} columns
 */
function blockColour({values, width, channels, black, white, isMask}, [ top, bottom ],
                     [ left, right ]) {
    const sums = [ 0, 0, 0, 0 ];
    // The values are halved, because the difference of two finite floats may overflow.
    const span = white / 2 - black / 2;
    let hasInfinity = false;
    for (let y = top; y < bottom; y++) {
        for (let i = (y * width + left) * channels; i < (y * width + right) * channels; i++) {
            const value = Number(values[i]);
            if (Number.isNaN(value))
                return NAN_COLOUR;
            hasInfinity ||= !Number.isFinite(value);
            sums[i % channels] += span ? (value / 2 - black / 2) / span : 0.5;
        }
    }
    if (hasInfinity)
        return INFINITY_COLOUR;
    const [red, green, blue, alpha] =
        sums.map(sum => 255 * (isMask ? sum : sum / ((bottom - top) * (right - left))));
    return channels === 1 ? [ red, red, red, 255 ]
                          : [ red, green, blue, channels > 3 ? alpha : 255 ];
}

/**
 * Paints a picture with no more pixels than the canvas has on the screen. The browser then only
 * enlarges it, and so drops no value.
 * @param {HTMLCanvasElement} canvas
 * @param {Picture} picture
 */
function paintPicture(canvas, picture) {
    const {height, width} = picture;
    const isStretched = Math.max(height / width, width / height) > MAX_ASPECT_RATIO;
    const scales = [ canvas.clientHeight / height, canvas.clientWidth / width ];
    const [rows, columns] = [ height, width ].map((length, axis) => {
        const scale = devicePixelRatio * (isStretched ? scales[axis] : Math.min(...scales));
        return Math.max(Math.floor(length * Math.min(scale, 1)), 1);
    });
    const block = (i, count, length) => [i, i + 1].map(edge => Math.floor(edge * length / count));
    const image = new ImageData(columns, rows);
    for (let y = 0; y < rows; y++) {
        for (let x = 0; x < columns; x++) {
            const colour = blockColour(picture, block(y, rows, height), block(x, columns, width));
            image.data.set(colour, 4 * (y * columns + x));
        }
    }
    canvas.classList.toggle('stretched', isStretched);
    Object.assign(canvas, {height : rows, width : columns});
    canvas.getContext('2d').putImageData(image, 0, 0);
}
