// Helpers that build DOM nodes. Strings only ever become text nodes, never markup.
'use strict';

/** @param {string} id */
function byId(id) {
    return document.getElementById(id);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node|string)} children
 */
function element(tag, className, ...children) {
    const node = Object.assign(document.createElement(tag), {className});
    node.append(...children);
    return node;
}

/**
 * Sets an element's children, unless they are unchanged. Replacing equal children would undo a
 * selection, close an open list and make a screen reader repeat them.
 * @param {string} id
 * @param {...(Node|string)} children
 */
function fill(id, ...children) {
    const present = byId(id).childNodes;
    const wanted = Array.from(element('div', '', ...children).childNodes);
    if (wanted.length !== present.length || wanted.some((node, i) => !node.isEqualNode(present[i])))
        byId(id).replaceChildren(...wanted);
}

/**
 * Returns a form's enabled fields. Blank fields are left out, so that the daemon's defaults apply.
 * @param {HTMLFormElement} form
 * @returns {Fields}
 */
function fieldsOf(form) {
    const filled = [...new FormData(form) ].filter(([, value ]) => value.trim());
    return Object.fromEntries(filled);
}
