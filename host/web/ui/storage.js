// What the browser remembers. Storage may be full or forbidden, and the page works without it.

/** @param {() => Storage} area */
const store = (area) => ({
  /** @param {string} key */
  get(key) {
    try {
      return area().getItem(`cattery.${key}`) ?? undefined;
    } catch {
      return undefined;
    }
  },
  /** @param {string} key @param {string | undefined} value */
  set(key, value) {
    try {
      if (value === undefined) area().removeItem(`cattery.${key}`);
      else area().setItem(`cattery.${key}`, value);
    } catch (error) {
      console.warn(`The browser did not store "${key}".`, error);
    }
  },
});

export const perBrowser = store(() => localStorage);
export const perTab = store(() => sessionStorage);
