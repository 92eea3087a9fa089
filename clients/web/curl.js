// Shows the last job as a curl command for a POSIX shell.
'use strict';

/** @param {string} word */
function shellQuote(word) {
    return /^[\w@=:,./+-]+$/.test(word) ? word : "'" + word.replaceAll("'", "'\\''") + "'";
}

/**
 * @param {string} name
 * @param {string|File} value
 */
function curlField(name, value) {
    if (typeof value === 'string')
        return '--form-string ' + shellQuote(`${name}=${value}`);
    // A file name needs curl's own quoting too: curl treats `;` and `,` as separators, and `-` as
    // standard input.
    const escaped = value.name.replace(/["\\]/g, '\\$&');
    const path = /^\w[\w.-]*$/.test(value.name) ? value.name : `"./${escaped}"`;
    return '-F ' + shellQuote(`${name}=@${path}`);
}

/**
 * @param {string} path
 * @param {Fields} fields
 * @param {string} [output] The file that curl should write the answer to.
 * @param {string} [note]
 */
function showCurl(path, fields, output, note) {
    const url = new URL(path, location.origin + location.pathname).href;
    const lines = [ `curl ${url.includes('[') ? '-g ' : ''}${shellQuote(url)}` ];
    const notes = [];
    if (currentToken()) {
        lines.push('-H "Authorization: Bearer $KILN_TOKEN"');
        notes.push('Set KILN_TOKEN to your token first.');
    }
    for (const [name, value] of Object.entries(fields))
        lines.push(curlField(name, value));
    if (output)
        lines.push('-o ' + shellQuote(output));
    if (note)
        notes.push(note);
    fill('curl', lines.join(' \\\n  '));
    fill('curl-note', notes.join(' '));
    fill('copied');
}

async function copyCurl() {
    try {
        await navigator.clipboard.writeText(byId('curl').textContent);
        fill('copied', 'Copied');
    } catch { // browsers deny the clipboard to plain HTTP pages, except on loopback
        getSelection().selectAllChildren(byId('curl'));
        fill('copied', 'Selected: press Ctrl+C');
    }
}

byId('copy').addEventListener('click', copyCurl);
