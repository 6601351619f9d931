// `ctx.kv` and `ctx.sharedKv`: durable values.

import * as host from "cattery:plugin/kv";
import { adopt, toBytes, toJson, toText } from "./encoding.js";
import { call } from "./errors.js";

/** Values as JSON, or as bytes. A write is on disk when it returns. */
export class KeyValue {
  #scope;

  /** @param {host.Scope} scope */
  constructor(scope) {
    this.#scope = scope;
  }

  /**
   * The value of a key, or `undefined`.
   * @param {string} key
   * @returns {any}
   */
  get(key) {
    return parse(this.getBytes(key));
  }

  /**
   * @param {string} key
   * @param {unknown} value
   */
  set(key, value) {
    this.setBytes(key, toBytes(toJson(value)));
  }

  /** @param {string} key */
  getBytes(key) {
    const bytes = call(() => host.get(this.#scope, key));
    return bytes && adopt(bytes);
  }

  /**
   * @param {string} key
   * @param {import("./encoding.js").Bytes} value
   */
  setBytes(key, value) {
    call(() => host.set(this.#scope, key, toBytes(value)));
  }

  /**
   * Removes a key, if it is there.
   * @param {string} key
   */
  delete(key) {
    call(() => host.delete(this.#scope, key));
  }

  /** Every key that starts with `prefix`, in order. */
  keys(prefix = "") {
    /** @type {string[]} */
    const keys = [];
    for (let page; (page = call(() => host.listKeys(this.#scope, prefix, keys.at(-1)))).length > 0;) keys.push(...page);
    return keys;
  }

  /**
   * Sets a key only if its JSON text is that of `expected`, and says whether it did. `undefined` means absent.
   * @param {string} key
   * @param {unknown} expected
   * @param {unknown} value
   */
  compareAndSwap(key, expected, value) {
    return call(() => host.compareAndSwap(this.#scope, key, stored(expected), stored(value)));
  }

  /**
   * Stores and returns `change(value)`, trying again if another call wrote in between. `undefined` deletes.
   * @template T
   * @param {string} key
   * @param {(value: any) => T} change
   */
  update(key, change) {
    for (;;) {
      const before = this.getBytes(key);
      const value = change(parse(before));
      if (value instanceof Promise) throw new TypeError("the function given to update cannot be async");
      if (call(() => host.compareAndSwap(this.#scope, key, before, stored(value)))) return value;
    }
  }
}

/** @param {Uint8Array | undefined} bytes */
const parse = (bytes) => bytes && JSON.parse(toText(bytes));

/** @param {unknown} value */
const stored = (value) => (value === undefined ? undefined : toBytes(toJson(value)));
