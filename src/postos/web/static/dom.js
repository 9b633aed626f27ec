// Text from the directory only ever becomes text nodes and properties, never markup.

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...present(children));
  return node;
}

/** Keeps the keyboard's focus on the control with the same id. */
export function fill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement.id;
  node.replaceChildren(...present(children));
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

export function byId(id) {
  return document.getElementById(id);
}

export function show(...children) {
  fill(byId("view"), children);
}

export function focusHeading() {
  byId("view").querySelector("h2").focus({ preventScroll: true });
}

function present(children) {
  return children.flat(Infinity).filter(Boolean);
}
