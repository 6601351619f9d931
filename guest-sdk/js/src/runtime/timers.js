// An error in a timer's callback would stop the engine with no stack trace; here it fails the running call instead.

/** @type {((error: unknown) => void) | undefined} */
let failCall;

for (const name of /** @type {const} */ (["setTimeout", "setInterval"])) {
  const start = globalThis[name];
  /** @type {(callback: Function, delay?: number, ...args: unknown[]) => number} */
  const guarded = (callback, delay, ...args) =>
    start(async () => {
      try {
        await callback(...args);
      } catch (error) {
        failCall?.(error);
      }
    }, delay ?? 0);
  Reflect.set(globalThis, name, guarded);
}

/**
 * Settles as `run` does, or rejects when a timer's callback throws first.
 * @param {() => unknown} run
 */
export function watchingTimers(run) {
  return new Promise((resolve, reject) => {
    failCall = reject;
    Promise.resolve(run()).then(resolve, reject);
  });
}
