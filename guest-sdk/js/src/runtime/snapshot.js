// A build runs the top level of every module and keeps the memory; each call starts from that snapshot.
// The host's clock and randomness are out of reach until then, yet many packages ask for them as they load.

let awake = false;

export function wake() {
  awake = true;
}

// Wrappers that stay, since a package may keep the function that it saw during the build.
const random = Math.random;
let state = (Date.now() % 0x7ffffffe) + 1;
Math.random = () => (awake ? random() : (state = (state * 48271) % 0x7fffffff) / 0x7fffffff);

const now = performance.now.bind(performance);
performance.now = () => (awake ? now() : 0);
