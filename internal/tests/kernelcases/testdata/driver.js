// A store and its driver for Node: one file of checksummed lines, indexed in memory.
// It speaks the part of docs/driver-protocol.md that a crash campaign uses, and takes
// no times. With the argument "unsynced", it acknowledges appends without a sync.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");

const REQUESTS = 3;
const REPLIES = 4;
const OP_BYTES = 32;
const syncsAppends = process.argv[2] !== "unsynced";

// zlib.crc32 is missing before Node 20.15.
function crc32(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) {
      crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
    }
  }
  return ~crc >>> 0;
}

// A line is a checksum, a space, and a batch as JSON. A message is its body, tag and key.
function encode(queue, messages) {
  const batch = JSON.stringify({ queue, messages: messages.map((parts) => parts.map((part) => part.toString("base64"))) });
  return Buffer.from(`${crc32(Buffer.from(batch))} ${batch}\n`);
}

// decode returns null for a line that is torn.
function decode(line) {
  const [, checksum, batch] = /^(\d+) (.*)$/.exec(line) ?? [];
  if (batch === undefined || Number(checksum) !== crc32(Buffer.from(batch))) {
    return null;
  }
  const { queue, messages } = JSON.parse(batch);
  return { queue, messages: messages.map((parts) => parts.map((part) => Buffer.from(part, "base64"))) };
}

class Log {
  static async open(dir, queueCount) {
    const file = await fs.promises.open(path.join(dir, "log"), fs.constants.O_RDWR | fs.constants.O_CREAT);
    const log = new Log(file, queueCount);
    try {
      await log.recover(dir);
    } catch (error) {
      await file.close();
      throw error;
    }
    return log;
  }

  constructor(file, queueCount) {
    this.file = file;
    this.queues = Array.from({ length: queueCount }, () => []);
    this.end = 0;
    this.failure = null;
  }

  async recover(dir) {
    const data = await this.file.readFile();
    let kept = 0;
    for (const line of data.toString("latin1").split("\n").slice(0, -1)) {
      const batch = decode(line);
      if (!batch) {
        break;
      }
      this.queues[batch.queue].push(...batch.messages);
      kept += line.length + 1;
    }
    // What is kept is written again, since a failed sync may have left it only in memory.
    await this.file.truncate(kept);
    await this.write(data.subarray(0, kept), true);
    const folder = await fs.promises.open(dir);
    await folder.sync().finally(() => folder.close());
  }

  // After one failure nothing more is acknowledged.
  async write(bytes, sync) {
    this.check();
    try {
      const { bytesWritten } = await this.file.write(bytes, 0, bytes.length, this.end);
      if (bytesWritten < bytes.length) {
        throw new Error("a short write");
      }
      if (sync) {
        await this.file.datasync();
      }
    } catch (error) {
      this.failure = error;
      throw error;
    }
    this.end += bytes.length;
  }

  check() {
    if (this.failure) {
      throw this.failure;
    }
  }

  async append(queue, messages) {
    await this.write(encode(queue, messages), syncsAppends);
    const offset = this.queues[queue].length;
    this.queues[queue].push(...messages);
    return offset;
  }
}

function send(line) {
  fs.writeFileSync(REPLIES, JSON.stringify(line) + "\n");
}

function* batchesOf(producer, ops, data) {
  const { first = 0, records = 0, appends = 0 } = producer;
  const field = (record, index) => ops.readUInt32LE((first + record) * OP_BYTES + 4 * index);
  const part = (record, index) => data.subarray(field(record, index), field(record, index) + field(record, index + 1));
  let at = 0;
  for (let sent = 0; sent < appends; sent++) {
    const count = field(at, 1);
    const messages = Array.from({ length: count }, (_, i) => [2, 4, 6].map((index) => part(at + i, index)));
    yield { queue: field(at, 0), messages };
    at = (at + count) % records;
  }
}

// The producers run one after another, and then the consumers, which is one of the
// orders that threads could take.
async function run(log, request) {
  const start = Number(process.hrtime.bigint());
  const [ops, data] = [request.ops, request.data].map((file) => file && fs.readFileSync(file));
  for (const [producer, plan] of (request.producers ?? []).entries()) {
    for (const { queue, messages } of batchesOf(plan, ops, data)) {
      const outcome = await log.append(queue, messages).then(
        (offset) => ({ offset }),
        (error) => ({ error: error.message }),
      );
      send({ event: "ack", producer, ...outcome });
    }
  }
  for (const { queues = [], from = [] } of request.consumers ?? []) {
    for (const [i, queue] of queues.entries()) {
      for (let offset = from[i]; offset < log.queues[queue].length; offset++) {
        const [body] = log.queues[queue][offset];
        send({ event: "seen", queue, offset, crc: crc32(body) });
      }
    }
  }
  return { start_ns: start, end_ns: Number(process.hrtime.bigint()) };
}

function scan(log, request) {
  const pieces = [];
  for (const [queue, messages] of log.queues.entries()) {
    for (const [offset, parts] of messages.entries()) {
      const header = Buffer.alloc(24);
      header.writeUInt32LE(queue, 0);
      header.writeBigInt64LE(BigInt(offset), 4);
      parts.forEach((part, i) => header.writeUInt32LE(part.length, 12 + 4 * i));
      pieces.push(header, ...parts);
    }
  }
  fs.writeFileSync(request.out, Buffer.concat(pieces));
  return { queues: log.queues.map((messages) => ({ min: 0, max: messages.length })) };
}

let log = null;

async function handle(request) {
  switch (request.op) {
    case "hello":
      return { protocol: 1, name: "nodelog", version: process.version, promises: { power: {} } };
    case "open":
      log = await Log.open(request.dir, request.topics.reduce((sum, topic) => sum + topic.queues, 0));
      return {};
    case "run":
      return run(log, request);
    case "scan":
      return scan(log, request);
    case "sync":
      log.check();
      return {};
    case "quiesce":
    case "expire":
      return {};
    case "close":
    case "abandon":
      await log.file.close();
      return {};
    default:
      throw new Error(`unknown op ${request.op}`);
  }
}

async function main() {
  for await (const line of readline.createInterface({ input: fs.createReadStream("", { fd: REQUESTS }) })) {
    send(await handle(JSON.parse(line)).catch((error) => ({ error: error.message })));
  }
}

main();
