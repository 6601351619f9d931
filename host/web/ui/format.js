// Times, sizes and errors as people read them.

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const date = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const amount = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });

/** @param {number} at */
const isToday = (at) => new Date(at).toDateString() === new Date().toDateString();

/** @param {number} at */
export const formatTime = (at) => (isToday(at) ? clock.format(at) : `${date.format(at)}, ${clock.format(at)}`);

/** @param {number} at */
export const formatDay = (at) => (isToday(at) ? clock : date).format(at);

/** @param {number} value */
export const formatAmount = (value) => amount.format(value);

/** @param {number} bytes */
export function formatSize(bytes) {
  const units = ["bytes", "KiB", "MiB", "GiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${formatAmount(Math.round((bytes / 1024 ** power) * 10) / 10)} ${units[power]}`;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
