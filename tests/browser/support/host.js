// The real binary, serving a scratch folder on loopback.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFile, cp, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const BINARY = resolve(ROOT, process.env.CATTERY_BIN ?? "target/release/cattery");
const BUILT = resolve(ROOT, process.env.CATTERY_BUILT ?? "target/built");

export const TOKEN = "operator-token-of-the-browser-tests";
export const SAMPLES = join(ROOT, "tests/samples");

export class Host {
  log = "";
  #process;
  #flags;

  static async create({ plugins, config, modelUrl }) {
    const host = new Host();
    host.folder = await mkdtemp(join(tmpdir(), "cattery-browser-"));
    host.#flags = modelUrl ? ["--model-url", modelUrl, "--model", "scripted"] : [];
    await mkdir(join(host.folder, "plugins"));
    await writeFile(join(host.folder, "cattery.toml"), config);
    await cp(SAMPLES, join(host.folder, "data/plugins/probe"), { recursive: true });
    for (const name of plugins) await copyFile(join(BUILT, `${name}.wasm`), join(host.folder, `plugins/${name}.wasm`));
    return host;
  }

  /** A second start takes the same port, so that open pages find it. */
  async start() {
    const listen = this.origin ? new URL(this.origin).host : "127.0.0.1:0";
    this.#process = spawn(BINARY, ["serve", "--listen", listen, ...this.#flags], {
      cwd: this.folder,
      // The shared cache compiles each plugin once for the whole suite.
      env: { CATTERY_CACHE: join(ROOT, "target/browser-cache"), ...process.env, CATTERY_TOKEN: TOKEN },
      stdio: ["ignore", "pipe", "pipe"],
    });
    this.#process.stderr.on("data", (chunk) => (this.log += chunk));
    await once(this.#process, "spawn");
    for await (const line of createInterface(this.#process.stdout)) {
      this.origin = /http:\/\/[^/]+/.exec(line)[0];
      return;
    }
    assert.fail(`The host did not start:\n${this.log}`);
  }

  async stop(signal = "SIGTERM") {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
  }

  async remove() {
    await this.stop("SIGKILL");
    await rm(this.folder, { recursive: true, force: true });
  }

  async api(method, path, body) {
    const response = await fetch(`${this.origin}/api/${path}`, {
      method,
      headers: { Authorization: `Bearer ${TOKEN}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }

  /** Runs steps in the probe, outside any reply, and returns the value of each. */
  async probe(steps, session = "main") {
    const { result } = await this.api("POST", `plugins/probe/call/run_plain?session=${encodeURIComponent(session)}`, {
      steps,
    });
    for (const step of result.results) assert.ok("ok" in step, JSON.stringify(step));
    return result.results.map(({ ok }) => ok);
  }

  /** The latest page of the main session's visible history. */
  async history() {
    return (await this.api("GET", "sessions/main/messages")).frames;
  }
}
