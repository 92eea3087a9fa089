// Paints the image that the console starts with: a sunset, under specks for a filter to remove.
'use strict';

const SAMPLE_SIDE = 320;

/** @param {CanvasRenderingContext2D} pen */
function paintSky(pen) {
    const sky = pen.createLinearGradient(0, 0, 0, 220);
    sky.addColorStop(0, '#35508c');
    sky.addColorStop(1, '#fba55c');
    pen.fillStyle = sky;
    pen.fillRect(0, 0, SAMPLE_SIDE, SAMPLE_SIDE);
    pen.fillStyle = '#fff0c2';
    pen.arc(210, 140, 44, 0, 2 * Math.PI);
    pen.fill();
}

/** @param {CanvasRenderingContext2D} pen */
function paintHills(pen) {
    for (const [row, colour] of ['#b9583f', '#743744', '#33233b'].entries()) {
        pen.beginPath();
        pen.moveTo(0, SAMPLE_SIDE);
        for (let x = 0; x <= SAMPLE_SIDE; x++)
            pen.lineTo(x, 185 + 42 * row + 17 * Math.sin(x / (36 + 12 * row) + 2.4 * row + 2));
        pen.lineTo(SAMPLE_SIDE, SAMPLE_SIDE);
        pen.fillStyle = colour;
        pen.fill();
    }
}

/** @param {CanvasRenderingContext2D} pen */
function paintSpecks(pen) {
    let state = 1; // Lehmer's generator, so that the image is the same each time
    const place = () => (state = state * 48271 % 2147483647) % SAMPLE_SIDE;
    for (let i = 0; i < 600; i++) {
        pen.fillStyle = i % 2 ? '#fff' : '#000';
        pen.fillRect(place(), place(), 2, 2);
    }
}

function sampleImage() {
    const canvas =
        Object.assign(element('canvas', ''), {width : SAMPLE_SIDE, height : SAMPLE_SIDE});
    const pen = canvas.getContext('2d');
    paintSky(pen);
    paintHills(pen);
    paintSpecks(pen);
    // toBlob() would wait for the page to be idle.
    const bytes = Uint8Array.from(atob(canvas.toDataURL().split(',')[1]), c => c.charCodeAt(0));
    return new File([ bytes ], 'sample.png', {type : 'image/png'});
}
