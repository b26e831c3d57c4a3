// BullMQ: enqueue every row in bulk, then work them off with many at once, and store each result.
const { createReadStream } = require("node:fs");
const { createInterface } = require("node:readline");
const { Queue, Worker } = require("bullmq");

const BULK = 1000;
const CONCURRENCY = 500;

async function main(rowsFile, path) {
  const connection = { path };
  const queue = new Queue("tasks", { connection });
  let jobs = [];
  let left = 0;
  for await (const line of createInterface({ input: createReadStream(rowsFile) })) {
    const data = JSON.parse(line);
    left += 1;
    if (jobs.push({ name: "empty", data, opts: { jobId: data.id } }) === BULK) {
      await queue.addBulk(jobs);
      jobs = [];
    }
  }
  await queue.addBulk(jobs);
  await queue.close();

  const worker = new Worker("tasks", async (job) => job.data.id, { connection, concurrency: CONCURRENCY });
  await new Promise((resolve) => worker.on("completed", () => --left || resolve()));
  await worker.close();
}

main(...process.argv.slice(2));
