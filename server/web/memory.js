// Web storage. A browser that blocks it throws on any use, and the page then just forgets.

/** @typedef {"localStorage" | "sessionStorage"} Store */

/** @param {Store} store @param {string} name */
export function recall(store, name) {
  try {
    return window[store].getItem(`smalti.${name}`) ?? "";
  } catch {
    return "";
  }
}

/** @param {Store} store @param {string} name @param {string} value */
export function remember(store, name, value) {
  try {
    if (value) window[store].setItem(`smalti.${name}`, value);
    else window[store].removeItem(`smalti.${name}`);
  } catch {
    // It still holds until the page is loaded again.
  }
}
