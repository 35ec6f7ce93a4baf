// Bring a part of the page up to date without replacing it.
//
// The HTML that Python wrote before is compared with what it writes now, and only the differences are applied. So all
// that the reader or a script did there stays: typed text, ticked boxes, open details, drawn charts and the scroll.

const NAMING = ["id", "class", "name", "href", "data-chart", "data-study", "data-claim", "data-arm"];

/** Maps a node as Python wrote it to its copy on the page. */
const shownAs = new WeakMap();

function link(written, shown) {
  shownAs.set(written, shown);
  written.childNodes.forEach((child, i) => link(child, shown.childNodes[i]));
  return shown;
}

/** Key each child by what it is, so that it is found again after others were added. Text goes by the element before. */
function childrenByKey(parent) {
  const children = new Map(), counts = new Map();
  let before = "";
  for (const child of parent.childNodes) {
    const isElement = child instanceof Element;
    const kind = [child.nodeName, ...isElement ? NAMING.map((name) => child.getAttribute(name)) : [before]].join();
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    const key = `${kind},${counts.get(kind)}`;
    children.set(key, child);
    if (isElement) before = key;
  }
  return children;
}

function patchChildren(old, fresh, shown) {
  const [olds, freshes] = [old, fresh].map(childrenByKey);
  for (const [key, child] of olds) if (!freshes.has(key)) shownAs.get(child).remove();
  let previous = null;
  for (const [key, child] of freshes) {
    const node = olds.has(key) ? patch(olds.get(key), child) : link(child, document.importNode(child, true));
    const isInOrder = !previous || previous.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (!olds.has(key) || !isInOrder) previous ? previous.after(node) : shown.prepend(node);
    previous = node;
  }
}

function patch(old, fresh) {
  const shown = shownAs.get(old);
  shownAs.set(fresh, shown);
  if (!(fresh instanceof Element)) {
    if (old.data !== fresh.data) shown.data = fresh.data;
    return shown;
  }
  for (const { name } of old.attributes) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) shown.setAttribute(name, value);
  patchChildren(old, fresh, shown);
  return shown;
}

/** Call this before any script changes `holder`. Returns a function that gives it the children of a newer node. */
export function patchable(holder) {
  let written = holder.cloneNode(true);
  link(written, holder);
  return (newer) => {
    patchChildren(written, newer, holder);
    written = newer;
  };
}

/** Run a change. If a script thereby replaces the control that has the focus, give the focus to its successor. */
export async function keepingFocus(change) {
  const nameOf = (control) => [control.tagName, control.id, control.ariaLabel ?? control.textContent].join();
  const focused = document.activeElement;
  await change();
  if (focused === document.body || document.activeElement !== document.body) return;
  const successor = [...document.getElementsByTagName(focused.tagName)].find((one) => nameOf(one) === nameOf(focused));
  successor?.focus({ preventScroll: true });
}
