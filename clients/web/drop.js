// Hands dropped and pasted files to the panel of array formulas if they land on it, and else to the
// image filter.
'use strict';

/** @param {Event} event */
function isForCompute({target}) {
    return target instanceof Node && byId('compute-panel').contains(target);
}

/** @param {?Element} panel The panel that would take the files that are being dragged. */
function outlineDropPanel(panel) {
    for (const each of [byId('compute-panel'), byId('image-panel')])
        each.classList.toggle('dragging', each === panel);
}

/** @param {DragEvent} event */
function acceptDrag(event) {
    if (event.dataTransfer.types.includes('Files')) {
        event.preventDefault();
        outlineDropPanel(byId(isForCompute(event) ? 'compute-panel' : 'image-panel'));
    }
}

/**
 * Takes files, and leaves text to the browser.
 * @param {DragEvent|ClipboardEvent} event
 */
function takeTransfer(event) {
    const files = Array.from((event.dataTransfer ?? event.clipboardData).files);
    outlineDropPanel(null);
    if (!files.length)
        return;
    event.preventDefault();
    if (isForCompute(event))
        takeComputeFiles(files, event.target);
    else
        takeImage(files[0]);
}

addEventListener('dragover', acceptDrag);
addEventListener('dragleave', () => outlineDropPanel(null));
addEventListener('drop', takeTransfer);
addEventListener('paste', takeTransfer);
