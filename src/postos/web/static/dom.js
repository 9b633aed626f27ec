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

export function button(label, action, className = "") {
  return element("button", { type: "button", className, onclick: reporting(action) }, label);
}

/** The action, with its failure shown to the user. */
export function reporting(action) {
  return async (...parameters) => {
    try {
      await action(...parameters);
    } catch (error) {
      if (error.name !== "AbortError") byId("problem").textContent = error.message;
    }
  };
}

export function clearProblem() {
  byId("problem").textContent = "";
}

function present(children) {
  return children.flat(Infinity).filter(Boolean);
}
