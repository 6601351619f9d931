// The steps: one function for each `op`, which gets the step's other keys in camel case.

import { files, history, HostError, model, net, ToolError } from "cattery";
import { getEnvironment } from "wasi:cli/environment";

/** @import { Context, DeliveryHandle, HostReply, StoredMedia, TailReceipt } from "cattery" */
/** @typedef {{ ctx: Context, results: any[], images: string[] }} Run */

let count = 0;

/** @type {Record<string, (keys: any, run: Run) => unknown>} */
const ops = {
  register_tail: ({ registrationId, parts }, run) =>
    tail(run, (reply) => run.ctx.replyTail.register(reply, registrationId, resolve(parts, run))),
  tail_status: ({ registrationId }, run) => tail(run, (reply) => run.ctx.replyTail.status(reply, registrationId)),
  cancel_tail: ({ registrationId }, run) => tail(run, (reply) => run.ctx.replyTail.cancel(reply, registrationId)),

  send_text: ({ text, ...options }, { ctx }) => sent(ctx.output.sendText(text, options)),
  progress: ({ text, visible, deliveryMetadata }, { ctx }) =>
    sent(ctx.output.progress(text, { visible, deliveryMetadata })),
  notice: ({ text, visible, deliveryMetadata }, { ctx }) =>
    sent(ctx.output.notice(text, { visible, deliveryMetadata })),
  send_image: ({ source, ...options }, { ctx }) => sent(ctx.output.sendImage(source, options)),
  send_audio: ({ source, ...options }, { ctx }) => sent(ctx.output.sendAudio(source, options)),
  send_video: ({ source, ...options }, { ctx }) => sent(ctx.output.sendVideo(source, options)),
  send_file: ({ source, ...options }, { ctx }) => sent(ctx.output.sendFile(source, options)),
  send: ({ blocks, ...options }, run) => sent(run.ctx.output.send(resolve(blocks, run), options)),
  delivery_status: ({ step, deliveryId, wait = true }, { ctx, results }) =>
    ctx.output.status(deliveryId ?? results[step].ok.delivery_id, { wait }),
  push_message: ({ parts, ...options }, run) => ({
    dropped: run.ctx.pushMessage(resolve(parts, run), options).dropped,
  }),

  upload: ({ file, path, keep }, { ctx }) => stored(ctx.images.upload(path ?? files.read(file), { keep })),
  store: ({ file, path, name, keep }, { ctx }) => stored(ctx.media.store(path ?? files.read(file), { name, keep })),
  release: ({ url }, { ctx }) => ctx.media.release(url),
  read_media({ url }, { ctx }) {
    const start = [];
    let size = 0;
    for (const chunk of ctx.media.chunks(url)) {
      start.push(...chunk.subarray(0, 100 - start.length));
      size += chunk.length;
    }
    return { size, text: new TextDecoder().decode(new Uint8Array(start)) };
  },
  show_model: ({ path }, { images }) => void images.push(path),

  kv_get: ({ key, shared }, run) => kv(run, shared).get(key),
  kv_set: ({ key, value, shared }, run) => kv(run, shared).set(key, value),
  kv_delete: ({ key, shared }, run) => kv(run, shared).delete(key),
  kv_list: ({ prefix, shared }, run) => kv(run, shared).keys(prefix),
  kv_swap: ({ key, expected, value, shared }, run) =>
    kv(run, shared).compareAndSwap(key, expected ?? undefined, value ?? undefined),

  schedule: ({ id, inMs, steps }, { ctx }) => ctx.schedule(id, "steps", inMs, steps),
  cancel_schedule: ({ id }, { ctx }) => ctx.cancelSchedule(id),
  emit: ({ name, data }, { ctx }) => ctx.emit(name, data),
  history: (options) => history.read(options),
  ask: ({ prompt, ...options }) => model.ask(prompt, options),

  http_get({ url }) {
    const response = net.fetch(url);
    return { status: response.status, body: response.text() };
  },
  http({ url, ...options }) {
    const response = net.fetch(url, options);
    return { status: response.status, headers: response.headers, body: response.text() };
  },
  async wasi_http_get({ url }) {
    try {
      const response = await fetch(url);
      return { status: response.status, body: await response.text() };
    } catch (error) {
      throw new HostError("failed", String(error));
    }
  },

  echo: ({ value }) => value,
  context(_, { ctx }) {
    const text = JSON.stringify(ctx);
    console.log(text);
    return text;
  },
  settings: (_, { ctx }) => ctx.settings,
  log({ text, times = 1 }) {
    for (let done = 0; done < times; done++) console.log(text);
  },
  env: () => Object.fromEntries(getEnvironment()),
  read_file: ({ path }) => files.readText(path),
  write_file({ path, text, times = 1 }) {
    files.write(path, "");
    for (let done = 0; done < times; done++) files.append(path, text);
  },
  remove_file: ({ path }) => files.remove(path),
  count: () => ++count,
  now: () => Date.now(),
  async repeat({ times, step }, run) {
    let last;
    for (let done = 0; done < times; done++) last = await perform(step, run);
    return last;
  },
  sleep: ({ ms }) => new Promise((wake) => setTimeout(wake, ms)),

  fail({ message }) {
    throw new ToolError(message);
  },
  spin() {
    for (;;);
  },
  hog() {
    for (const held = []; ;) held.push(new Uint8Array(1 << 20).fill(1));
  },
  recurse: (keys, run) => [ops.recurse(keys, run)],
  panic() {
    throw new Error("the probe was told to panic");
  },
};

/**
 * @param {Context} ctx
 * @param {any[]} steps
 */
export async function runSteps(ctx, steps) {
  /** @type {Run} */
  const run = { ctx, results: [], images: [] };
  for (const step of steps) {
    try {
      run.results.push({ ok: (await perform(step, run)) ?? null });
    } catch (error) {
      if (!(error instanceof HostError || error instanceof TypeError)) throw error;
      run.results.push({ error: error instanceof HostError ? error.code : "invalid", message: error.message });
    }
  }
  return run;
}

/**
 * @param {any} step
 * @param {Run} run
 */
function perform({ op, ...keys }, run) {
  if (!Object.hasOwn(ops, op)) throw new TypeError(`there is no op named ${op}`);
  /** @param {string} key */
  const camel = (key) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  return ops[op](Object.fromEntries(Object.entries(keys).map(([key, value]) => [camel(key), value])), run);
}

/**
 * @param {any[]} parts
 * @param {Run} run
 */
function resolve(parts, { results }) {
  return parts.map((part) => {
    if (part.type === "ui_action") return part;
    if ("file" in part) return { ...part, data: files.read(part.file) };
    return "step" in part ? { ...part, url: results[part.step].ok.url } : part;
  });
}

/**
 * @param {Run} run
 * @param {(reply: HostReply) => TailReceipt} request
 */
function tail({ ctx }, request) {
  if (!ctx.hostReply) return { supported: false };
  const { duplicate, submittedAt, ...receipt } = request(ctx.hostReply);
  return { ...receipt, duplicate: duplicate || undefined, submitted_at: submittedAt };
}

/** @type {(run: Run, shared?: boolean) => Context["kv"]} */
const kv = ({ ctx }, shared) => (shared ? ctx.sharedKv : ctx.kv);

/** @param {DeliveryHandle} handle */
const sent = ({ deliveryId, artifacts }) => ({ delivery_id: deliveryId, url: artifacts[0] });

/** @param {StoredMedia} media */
const stored = ({ url, mime, size }) => ({ url, mime, size });
