// A test that makes every call of Agones' Node SDK, and fails if the SDK has one that it left out.
//
// It knows only what a game does, so it runs in a container as well as beside `muster sdk local`.
// It needs an empty counter "rooms" of capacity 3 and an empty list "maps" of capacity 2.
// Once it prints "waiting for a claim", claim it with the label match=final, then send it SIGUSR2.
const assert = require("node:assert/strict");
const { EventEmitter, once } = require("node:events");
const AgonesSDK = require("@google-cloud/agones-sdk");

const unmade = new Set();

// track notes each method of the object until it is called.
function track(object) {
  const methods = Object.getOwnPropertyDescriptors(Object.getPrototypeOf(object));
  for (const [name, { value: method }] of Object.entries(methods)) {
    if (typeof method === "function" && name !== "constructor") {
      const fullName = `${object.constructor.name}.${name}`;
      unmade.add(fullName);
      object[name] = (...args) => {
        unmade.delete(fullName);
        return method.apply(object, args);
      };
    }
  }
}

async function counters(beta) {
  assert.equal(await beta.getCounterCapacity("rooms"), 3);
  await beta.incrementCounter("rooms", 3);
  await assert.rejects(beta.incrementCounter("rooms", 1), /outside 0 to 3/);
  await beta.decrementCounter("rooms", 1);
  assert.equal(await beta.getCounterCount("rooms"), 2);
  await beta.setCounterCapacity("rooms", 1);
  assert.equal(await beta.getCounterCount("rooms"), 1);
  await beta.setCounterCount("rooms", 0);
  assert.equal(await beta.getCounterCount("rooms"), 0);
  await assert.rejects(beta.getCounterCount("halls"), /no counter "halls"/);
}

async function lists(beta) {
  await beta.appendListValue("maps", "dust");
  await assert.rejects(beta.appendListValue("maps", "dust"), /already/);
  await beta.appendListValue("maps", "sand");
  await assert.rejects(beta.appendListValue("maps", "snow"), /no room/);
  await beta.setListCapacity("maps", 3);
  assert.equal(await beta.getListCapacity("maps"), 3);
  await beta.appendListValue("maps", "snow");
  await beta.deleteListValue("maps", "sand");
  await assert.rejects(beta.deleteListValue("maps", "sand"), /does not have/);
  assert.deepEqual(await beta.getListValues("maps"), ["dust", "snow"]);
  assert.equal(await beta.getListLength("maps"), 2);
  assert.equal(await beta.listContains("maps", "snow"), true);
}

async function players(alpha) {
  await alpha.setPlayerCapacity(1);
  assert.equal(await alpha.getPlayerCapacity(), 1);
  assert.equal(await alpha.playerConnect("ann"), true);
  assert.equal(await alpha.playerConnect("ann"), false);
  await assert.rejects(alpha.playerConnect("bob"), /no room/);
  assert.equal(await alpha.isPlayerConnected("ann"), true);
  assert.deepEqual(await alpha.getConnectedPlayers(), ["ann"]);
  assert.equal(await alpha.playerDisconnect("ann"), true);
  assert.equal(await alpha.playerDisconnect("ann"), false);
  assert.equal(await alpha.getPlayerCount(), 0);
}

async function main() {
  const sdk = new AgonesSDK();
  [sdk, sdk.alpha, sdk.beta].forEach(track);
  const calls = unmade.size;
  // A cluster signals a game that has shut down, and this one has yet to give its result.
  process.on("SIGTERM", () => {});
  // If the game ended before the claim's reply, the caller would be given another.
  const matchOver = once(process, "SIGUSR2");
  await sdk.connect();
  sdk.health();
  const heartbeats = setInterval(() => sdk.health(), 1000);

  const changes = new EventEmitter();
  let watched;
  sdk.watchGameServer(
    (server) => changes.emit("change", (watched = server)),
    (error) => assert.equal(watched?.status.state, "Shutdown", error),
  );
  const watchFor = async (state) => {
    while (watched?.status.state !== state) await once(changes, "change");
    return watched;
  };
  await watchFor("Scheduled");

  await sdk.setLabel("map", "dust");
  await sdk.setAnnotation("note", "a b");
  await assert.rejects(sdk.setLabel("map", "a b"), /INVALID_ARGUMENT/);
  await counters(sdk.beta);
  await lists(sdk.beta);
  await players(sdk.alpha);
  const { objectMeta, spec, status } = await sdk.getGameServer();
  assert.equal(new Map(objectMeta.labelsMap).get("agones.dev/sdk-map"), "dust");
  assert.equal(new Map(objectMeta.annotationsMap).get("agones.dev/sdk-note"), "a b");
  assert.deepEqual(new Map(status.countersMap).get("rooms"), { count: 0, capacity: 1 });
  assert.deepEqual(new Map(status.listsMap).get("maps"), { capacity: 3, valuesList: ["dust", "snow"] });
  assert.deepEqual(status.players, { count: 0, capacity: 1, idsList: [] });
  assert.deepEqual(status.addressesList[0], { type: "InternalIP", address: status.address });
  assert.ok(objectMeta.name && objectMeta.creationTimestamp && spec.health && status.portsList[0].port);

  await sdk.reserve(0);
  await watchFor("Reserved");
  await sdk.reserve(1);
  await watchFor("Ready");
  await sdk.allocate();
  await watchFor("Allocated");
  await sdk.ready();
  await watchFor("Ready");
  console.log("waiting for a claim");
  const claimed = await watchFor("Allocated");
  assert.equal(new Map(claimed.objectMeta.labelsMap).get("match"), "final");
  assert.ok(Date.parse(new Map(claimed.objectMeta.annotationsMap).get("agones.dev/last-allocated")));

  await matchOver;
  clearInterval(heartbeats);
  await sdk.shutdown();
  await watchFor("Shutdown");
  sdk.close();
  assert.deepEqual([...unmade], []);
  console.log(`made all ${calls} calls`);
}

// The SDK's close leaves its watch open, which would keep the process alive.
main().then(() => process.exit(0));
