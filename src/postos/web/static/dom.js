// Text from the directory only ever becomes text nodes and properties, never markup.

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...present(children));
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...present(children));
}

export function byId(id) {
  return document.getElementById(id);
}

/** Replaces the view, and keeps the keyboard's focus on the control with the same id. */
export function show(...children) {
  const focused = document.activeElement.id;
  fill(byId("view"), children);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

export function focusHeading() {
  byId("view").querySelector("h2").focus({ preventScroll: true });
}

function present(children) {
  return children.flat(Infinity).filter(Boolean);
}
