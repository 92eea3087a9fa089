// Sends requests to the daemon. Paths are relative, so the page also works under a proxy's prefix.
'use strict';

/** @typedef {Object<string, string|File>} Fields A job's fields. */
/** @typedef {RequestInit & {timeout?: number}} RequestOptions `timeout` is in milliseconds. */

/** An error with the members of the daemon's report, such as `field`, `line` and `column`. */
class Problem extends Error {
    /** @param {{title: string, detail: string, code?: string, field?: string}} report */
    constructor(report) {
        const field = report.code === 'invalid_field' && report.field ? ` (${report.field})` : '';
        super(`${report.title}${field}: ${report.detail}`);
        Object.assign(this, report);
    }
}

/** @param {number} milliseconds */
function pause(milliseconds) {
    return new Promise(resolve => setTimeout(resolve, milliseconds));
}

/**
 * Sends a request once and reads its whole body, since the daemon may go away during the body.
 * @param {string} path
 * @param {RequestOptions} options
 * @param {?string} token
 */
async function exchange(path, options, token) {
    const headers = new Headers(options.headers);
    if (token)
        headers.set('Authorization', `Bearer ${token}`);
    const signal = options.timeout ? AbortSignal.timeout(options.timeout) : options.signal;
    try {
        const response = await fetch(path, {...options, headers, signal, cache : 'no-store'});
        const isProblem = response.headers.get('Content-Type') === 'application/problem+json';
        return {response, isProblem, body : await response.blob()};
    } catch (cause) {
        throw new Problem({title : 'No answer', detail : 'The daemon cannot be reached.', cause});
    }
}

/**
 * Sends a request, and asks the user for a token if one is needed. Any failure throws a Problem.
 * @param {string} path
 * @param {RequestOptions} options
 * @returns {Promise<{headers: Headers, body: Blob}>}
 */
async function request(path, options) {
    const token = currentToken();
    const {response, isProblem, body} = await exchange(path, options, token);
    if (response.ok)
        return {headers : response.headers, body};
    if (response.status === 401) {
        if (token === currentToken() || !currentToken()) // otherwise retry with the newer token
            await askForToken();
        return request(path, options);
    }
    if (isProblem)
        throw new Problem(JSON.parse(await body.text()));
    throw new Problem({title : `HTTP ${response.status}`, detail : 'This is not from Kiln.'});
}

/**
 * @param {string} path
 * @param {RequestOptions} options
 */
async function requestJson(path, options = {}) {
    const {body} = await request(path, options);
    return JSON.parse(await body.text());
}

/**
 * @param {Fields} fields
 * @returns {RequestOptions}
 */
function postOptions(fields) {
    const body = new FormData();
    for (const [name, value] of Object.entries(fields))
        body.append(name, value);
    return {method : 'POST', body};
}
