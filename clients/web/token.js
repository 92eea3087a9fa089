// Asks the user for a bearer token, and keeps it until the tab closes.
'use strict';

/** @type {Array<() => void>} The requests that wait for a token. */
const awaitingToken = [];

/** @returns {?string} */
function currentToken() {
    return sessionStorage.getItem('kiln-token');
}

function openTokenDialog() {
    if (!byId('token-dialog').open)
        byId('token-dialog').showModal();
}

/** Resolves once a token is entered. If the dialog is dismissed, a button brings it back. */
function askForToken() {
    if (currentToken())
        fill('token-problem', 'The daemon does not know that token.');
    sessionStorage.removeItem('kiln-token');
    showConnection('down', 'Locked');
    byId('token-open').hidden = false;
    openTokenDialog();
    return new Promise(resolve => awaitingToken.push(resolve));
}

/** @param {SubmitEvent} event */
function takeToken(event) {
    event.preventDefault();
    sessionStorage.setItem('kiln-token', byId('token').value.trim());
    byId('token-form').reset();
    fill('token-problem');
    byId('token-dialog').close();
    byId('token-open').hidden = true;
    awaitingToken.splice(0).forEach(resume => resume());
}

byId('token-form').addEventListener('submit', takeToken);
byId('token-open').addEventListener('click', openTokenDialog);
