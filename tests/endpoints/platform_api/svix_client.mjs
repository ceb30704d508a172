// Drives every operation with the unmodified svix package. test_node_client.py runs it in tests/node.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

const { SVIX_PACKAGE, SERVER_URL, PLATFORM_KEY, RECEIVER_URL, SECRET } = process.env;
const { Svix } = await import(SVIX_PACKAGE);
const connect = (key) => new Svix(key, { serverUrl: SERVER_URL });
const svix = connect(PLATFORM_KEY);
const { application, authentication, endpoint, eventType, message, messageAttempt } = svix;

// Version 2 renamed a few methods and fields.
const isVersion2 = "upsert" in application;
const put = isVersion2 ? "upsert" : "update";
const putHeaders = isVersion2 ? "setHeaders" : "updateHeaders";
const types = isVersion2 ? "eventTypes" : "filterTypes";

async function until(read, holds) {
  for (let tries = 0; tries < 600; tries++, await sleep(50)) {
    const value = await read();
    if (holds(value)) return value;
  }
  throw new Error(`gave up waiting for ${holds}`);
}
const stats = () => endpoint.getStats("acme", "main");

await svix.health.get();
const app = await application.create({ name: "Acme", uid: "acme" });
assert.deepEqual(await application.getOrCreate({ name: "Other", uid: "acme" }), app);
await assert.rejects(application.create({ name: "Other", uid: "acme" }), { code: 409 });
await application[put](app.id, { name: "Acme Ltd", uid: "acme" });
const patched = await application.patch("acme", { metadata: { plan: "gold" } });
assert.deepEqual([patched.name, patched.metadata], ["Acme Ltd", { plan: "gold" }]);
assert.deepEqual((await application.list()).data, [await application.get("acme")]);

const schemas = { 1: { type: "object", examples: [{ step: "example" }] } };
await eventType.create({ name: "invoice.paid", description: "Paid" });
await eventType[put]("invoice.paid", { description: "Paid", schemas });
assert.deepEqual((await eventType.patch("invoice.paid", { deprecated: true })).schemas, schemas);
await eventType.delete("order.sent");
assert.equal((await eventType.get("order.sent")).archived, true);
assert.deepEqual((await eventType.list()).data.map((each) => each.name), ["invoice.paid", "order.paid"]);

await assert.rejects(endpoint.create("acme", { url: "ftp://127.0.0.1/" }), { code: 422 });
await endpoint.create("acme", { url: `${RECEIVER_URL}old`, uid: "main", secret: SECRET });
await endpoint[put]("acme", "main", { url: RECEIVER_URL, [types]: ["invoice.paid"] });
assert.deepEqual((await endpoint.patch("acme", "main", { description: "Main" }))[types], ["invoice.paid"]);
assert.deepEqual((await endpoint.list("acme")).data, [await endpoint.get("acme", "main")]);
await endpoint[putHeaders]("acme", "main", { headers: { Authorization: "Basic a", "X-Old": "1" } });
await endpoint.patchHeaders("acme", "main", { headers: { "X-Shop": "7" }, deleteHeaders: ["X-Old"] });
const headers = await endpoint.getHeaders("acme", "main");
assert.deepEqual(headers, { headers: { "X-Shop": "7" }, sensitive: ["Authorization"] });

const first = await message.create("acme", { eventType: "invoice.paid", eventId: "inv-1", payload: { step: "first" } });
await until(stats, (counts) => counts.success === 1);
assert.deepEqual((await message.get("acme", "inv-1", { withContent: true })).payload, { step: "first" });
assert.equal((await message.list("acme", { eventTypes: ["invoice.paid", "order.paid"] })).data[0].id, first.id);
const [attempt] = (await messageAttempt.listByMsg("acme", first.id)).data;
assert.equal((await messageAttempt.get("acme", first.id, attempt.id)).responseStatusCode, 200);
await messageAttempt.expungeContent("acme", first.id, attempt.id);
assert.equal((await messageAttempt.listAttemptedDestinations("acme", first.id)).data[0].statusText, "success");
await messageAttempt.resend("acme", first.id, "main");
await until(() => messageAttempt.listByEndpoint("acme", "main"), (page) => page.data.length === 2);

await endpoint.patch("acme", "main", { disabled: true });
await message.create("acme", { eventType: "invoice.paid", payload: { step: "recovered" } });
await until(stats, (counts) => counts.fail === 1);
await endpoint.patch("acme", "main", { disabled: false });
await endpoint.recover("acme", "main", { since: new Date(Date.now() - 3_600_000) });
await until(stats, (counts) => counts.success === 2);
assert.deepEqual((await messageAttempt.listAttemptedMessages("acme", "main")).data.map((each) => each.status), [0, 0]);

await endpoint.rotateSecret("acme", "main", {});
assert.notEqual((await endpoint.getSecret("acme", "main")).key, SECRET);
await endpoint.sendExample("acme", "main", { eventType: "invoice.paid" });
await until(stats, (counts) => counts.success === 3);

const last = await message.create("acme", { eventType: "order.paid", eventId: "orders/7", payload: { step: "missed" } });
assert.equal((await message.get("acme", "orders/7")).id, last.id);
const page = (iterator) => message.list("acme", { limit: 2, iterator });
const newer = await page();
const older = await page(newer.iterator);
assert.deepEqual([...newer.data, ...older.data], (await message.list("acme")).data);
assert.deepEqual((await page(older.prevIterator)).data, newer.data);

await endpoint.patch("acme", "main", { [types]: ["order.paid"] });
await endpoint.replayMissing("acme", "main", { since: new Date(Date.now() - 3_600_000) });
await until(stats, (counts) => counts.success === 4);

const listeners = svix.operationalWebhook.endpoint;
const listener = await listeners.create({ url: RECEIVER_URL, uid: "ops", secret: SECRET });
await listeners[put]("ops", { url: RECEIVER_URL, [types]: ["endpoint.disabled"] });
assert.deepEqual((await listeners.list()).data, [await listeners.get(listener.id)]);
await listeners[putHeaders]("ops", { headers: { Authorization: "a" } });
assert.deepEqual((await listeners.getHeaders("ops")).sensitive, ["Authorization"]);
await listeners.rotateSecret("ops", {});
assert.notEqual((await listeners.getSecret("ops")).key, SECRET);
await listeners.delete("ops");

const customer = connect((await authentication.appPortalAccess("acme", {})).token);
assert.equal((await customer.endpoint.list("acme")).data.length, 1);
await customer.authentication.logout();
await assert.rejects(customer.endpoint.list("acme"), { code: 401 });
await authentication.expireAll("acme", {});

await message.expungeContent("acme", first.id);
await endpoint.delete("acme", "main");
await application.delete("acme");
await assert.rejects(application.get("acme"), { code: 404 });
