// Paints the console's initial image: a sunset, with specks for a filter to remove.
'use strict';

const SAMPLE_SIDE = 320;

/** @param {CanvasRenderingContext2D} context */
function paintSky(context) {
    const sky = context.createLinearGradient(0, 0, 0, 220);
    sky.addColorStop(0, '#35508c');
    sky.addColorStop(1, '#fba55c');
    context.fillStyle = sky;
    context.fillRect(0, 0, SAMPLE_SIDE, SAMPLE_SIDE);
    context.fillStyle = '#fff0c2';
    context.arc(210, 140, 44, 0, 2 * Math.PI);
    context.fill();
}

/** @param {CanvasRenderingContext2D} context */
function paintHills(context) {
    for (const [row, colour] of ['#b9583f', '#743744', '#33233b'].entries()) {
        context.beginPath();
        context.moveTo(0, SAMPLE_SIDE);
        for (let x = 0; x <= SAMPLE_SIDE; x++)
            context.lineTo(x, 185 + 42 * row + 17 * Math.sin(x / (36 + 12 * row) + 2.4 * row + 2));
        context.lineTo(SAMPLE_SIDE, SAMPLE_SIDE);
        context.fillStyle = colour;
        context.fill();
    }
}

/** @param {CanvasRenderingContext2D} context */
function paintSpecks(context) {
    let state = 1; // Lehmer's generator, so that the image is the same each time
    const place = () => (state = state * 48271 % 2147483647) % SAMPLE_SIDE;
    for (let i = 0; i < 600; i++) {
        context.fillStyle = i % 2 ? '#fff' : '#000';
        context.fillRect(place(), place(), 2, 2);
    }
}

function sampleImage() {
    const canvas =
        Object.assign(element('canvas', ''), {width : SAMPLE_SIDE, height : SAMPLE_SIDE});
    const context = canvas.getContext('2d');
    paintSky(context);
    paintHills(context);
    paintSpecks(context);
    // toDataURL() is used because toBlob() would wait for the page to be idle.
    const bytes = Uint8Array.from(atob(canvas.toDataURL().split(',')[1]), c => c.charCodeAt(0));
    return new File([ bytes ], 'sample.png', {type : 'image/png'});
}
