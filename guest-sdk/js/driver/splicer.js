// Works around two faults of the splicer, the part of componentize-js that generates the bindings.

/** @param {import("./bundle.js").Tool} splicer */
export function mendSplicer(splicer) {
  const { spliceBindings } = splicer;
  splicer.spliceBindings = (/** @type {unknown[]} */ ...args) => {
    reserveMemory(splicer);
    const spliced = spliceBindings(...args);
    return { ...spliced, jsBindings: spliced.jsBindings + missingClasses(spliced.jsBindings) };
  };
}

/**
 * The splicer is WebAssembly that grows its memory in thousands of steps, and V8 collects garbage at each.
 * One large input makes it grow once, which takes the step from ten seconds to two.
 * @param {import("./bundle.js").Tool} splicer
 */
function reserveMemory(splicer) {
  try {
    splicer.stubWasi(new Uint8Array(600 << 20), [], undefined, "/absent", "guest");
  } catch {
    // It fails on the absent WIT, before it reads the input, and keeps the memory.
  }
}

/**
 * For a resource with no methods, such as `host-reply`, the bindings use a class that they never declare.
 * @param {string} bindings
 */
function missingClasses(bindings) {
  const used = bindings.matchAll(/Object\.create\((import_(\w+)\$(\w)(\w*))\.prototype\)/g);
  const declarations = [...used]
    .filter(([, name]) => !bindings.includes(`class ${name} `))
    .map(
      ([, name, owner, initial, rest]) => `
class ${name} {
  [symbolDispose]() {
    finalizationRegistry_import$${owner}$${initial.toLowerCase()}${rest}.unregister(this);
    $resource_import$${owner}$drop$${initial.toLowerCase()}${rest}(this[symbolRscHandle]);
    this[symbolRscHandle] = undefined;
  }
}`,
    );
  return [...new Set(declarations)].join("");
}
