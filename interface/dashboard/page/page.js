// The controls and the panels. The settings and the node count determine a run.
"use strict";

const SPEEDS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 2000]; // nodes per second
const MAX_UNANNOUNCED_STEPS = 10; // a more distant target gets a progress message
const MAX_FILE_BYTES = 100_000;
const $ = (selector) => document.querySelector(selector);
const form = $("#settings");
const savedRun = JSON.parse(sessionStorage.getItem("run")) ?? {};
// A duplicated tab copies sessionStorage, so the ID is stored only while the page is unloaded.
const pageId = sessionStorage.getItem("page") ?? crypto.randomUUID();
onpageshow = () => sessionStorage.removeItem("page");
onpagehide = () => sessionStorage.setItem("page", pageId);
// A settings error lasts until the settings are valid; a request error, until a request succeeds.
const errors = { settings: "", request: "" };
let config, player;
let settings; // of the displayed run
let restartQueue = Promise.resolve();

function setError(type, message) {
  errors[type] = message;
  const text = errors.request || errors.settings;
  if ($("#error").textContent !== text) $("#error").textContent = text;
}

async function postJson(path, fields) {
  const body = JSON.stringify({ page: pageId, settings, nodes: player.nodeCount, ...fields });
  const response = await fetch(path, { method: "POST", body }).catch(() => {
    throw new Error("no response from the server; restart it to continue this run");
  });
  setError("request", "");
  if (response.ok) return response;
  const { error, unused } = await response.json();
  throw Object.assign(new Error(error), { unused });
}

async function fetchFrame(fields) {
  return (await postJson("frame", fields)).json();
}

function showFrame(frame) {
  $("#counts").innerHTML = frame.counts;
  $("#rule").textContent = `Rule${settings.rule === "file" ? ` from ${settings.file}` : ""}: ${frame.rule}.`;
  for (const [name, { text, svg, legend }] of Object.entries(frame.panels)) {
    $(`#${name} p`).textContent = text;
    $(`#${name} .figure`).innerHTML = svg;
    $(`#${name} .legend`).innerHTML = legend;
  }
  showProgress();
}

// Display the player's state, and save a distant target so that a reload continues towards it.
function showProgress() {
  const isGrowing = player.targetCount > player.nodeCount + MAX_UNANNOUNCED_STEPS;
  const nodes = isGrowing ? player.targetCount : player.nodeCount;
  $("#progress").textContent = isGrowing ? `Growing to ${nodes.toLocaleString("en")} nodes …` : "";
  $("#play").textContent = player.playing ? "Pause" : "Play";
  // Unloading the page aborts the pending request, which must not lower the saved target.
  if (nodes && !errors.request) sessionStorage.setItem("run", JSON.stringify({ settings, nodes }));
}

// Start a run with the result of `getSettings()`, after any pending restart. If the settings
// are invalid, the previous run stays displayed.
function restartRun(getSettings, nodes = null) {
  restartQueue = restartQueue.then(async () => {
    const next = getSettings();
    const isUnchanged = nodes === null && player.nodeCount > 0 && JSON.stringify(next) === JSON.stringify(settings);
    const targetCount = nodes ?? Number(next.start);
    try {
      const frame = await fetchFrame({ settings: next, nodes: isUnchanged ? player.nodeCount : targetCount });
      settings = next;
      if (!isUnchanged) player.startRun(frame, targetCount);
      hideUnusedFields(frame.unused);
      setError("settings", "");
      clearStatus();
      $("#file-name").textContent = settings.file;
    } catch (error) {
      const source = next.toml === settings.toml && next.file === settings.file ? "" : ` with ${next.file}`;
      const message = `Cannot start the run${source}: ${error.message}. The previous run is still displayed.`;
      setError("settings", error.unused ? message : "");
      if (error.unused) {
        hideUnusedFields(error.unused);
      } else { // the server did not read the settings, so the form returns to those of the run
        writeForm(settings);
        setError("request", message);
      }
    }
    $("#preset").value = errors.settings ? "" : (Object.keys(config.presets).find(matchesPreset) ?? "");
  });
}

// Like `restartRun`, but also writes the settings to the form.
function restartWithChanges(changes, nodes = null) {
  restartRun(() => writeForm({ ...settings, ...changes }), nodes);
}

function writeForm(values) {
  for (const field of form.querySelectorAll("[name]")) field.value = values[field.name];
  syncSliders();
  return values;
}

function matchesPreset(preset) {
  return Object.entries(config.presets[preset]).every(([name, value]) => settings[name] === value);
}

function hideUnusedFields(unused) {
  for (const field of form.querySelectorAll("[data-for]")) field.hidden = unused.includes(field.dataset.for);
}

function syncSliders() {
  for (const slider of form.querySelectorAll("[type=range]")) {
    slider.value = slider.nextElementSibling.value;
    slider.ariaLabel = `${slider.nextElementSibling.name} slider`;
  }
}

async function changeSetting({ target }) {
  if (target.id === "preset") {
    const agent = settings.agent === "walking" ? "literal" : settings.agent; // walking ignores h
    return restartWithChanges({ ...config.presets[target.value], agent });
  }
  const changes = Object.fromEntries(new FormData(form));
  if (target.files?.length) {
    const [file] = target.files;
    target.value = ""; // otherwise, choosing the same file again fires no change event
    if (file.size > MAX_FILE_BYTES) return setError("settings", `${file.name} is too large for a rule file.`);
    Object.assign(changes, { file: file.name, toml: await file.text() });
  }
  syncSliders();
  restartRun(() => ({ ...settings, ...changes }));
}

function changeSpeed() {
  player.speed = SPEEDS[$("#speed").value];
  const text = `${player.speed.toLocaleString("en")} node${player.speed > 1 ? "s" : ""} a second`;
  $("#speed-value").textContent = $("#speed").ariaValueText = text;
}

function showStatus(message, { existingName, browserUrl } = {}) {
  $("#status").textContent = message;
  $("#replace").hidden = existingName !== $("#send").graph.value;
  $("#browse").hidden = !browserUrl;
  $("#browse a").href = browserUrl ?? "";
  if (message) $("#exports").scrollIntoView({ block: "nearest" });
}

// Clear a failure or a pending confirmation. The link to a stored graph stays valid.
function clearStatus() {
  if ($("#browse").hidden && !$("#send").ariaBusy) showStatus("");
}

async function downloadGraph() {
  const format = $("#download").format.value;
  try {
    const href = URL.createObjectURL(await (await postJson("download", { format })).blob());
    Object.assign(document.createElement("a"), { href, download: `rankgrowth.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    const omitsGroups = settings.rule === "homophily" && ["csv", "txt"].includes(format);
    showStatus(`Downloaded rankgrowth.${format}.${omitsGroups ? " Only GraphML and Parquet store the groups." : ""}`);
  } catch (error) {
    showStatus(`Download failed: ${error.message}.`);
  }
}

async function sendToNeo4j(replace) {
  const name = $("#send").graph.value;
  if ($("#send").ariaBusy) return;
  $("#send").ariaBusy = "true";
  showStatus("Sending …");
  try {
    const result = await (await postJson("send", { name, replace })).json();
    showStatus(result.message, result);
  } catch (error) {
    showStatus(`Upload failed: ${error.message}.`);
  }
  $("#send").ariaBusy = null;
}

async function initializePage() {
  config = await (await fetch("config.json")).json();
  for (const [name, options] of Object.entries(config.menus)) {
    for (const [value, text] of Object.entries(options)) $(`[name=${name}]`).add(new Option(text, value));
  }
  for (const name of Object.keys(config.presets)) $("#preset").add(new Option(name));
  player = new Player(
    config.maxNodes,
    (nodes) => fetchFrame({ nodes }),
    showFrame,
    showProgress,
    (error) => setError("request", `Playback stopped: ${error.message}.`),
  );
  $("#play").onclick = () => (player.playing ? player.pause() : player.play());
  $("#step").onclick = () => player.step();
  $(".transport").onclick = clearStatus;
  $("#reset").onclick = () => {
    player.pause();
    restartWithChanges({}, Number(settings.start));
  };
  $("#speed").oninput = changeSpeed;
  form.oninput = ({ target }) => {
    if (target.type === "range") target.nextElementSibling.value = target.value;
  };
  form.onchange = changeSetting;
  $("#download").onsubmit = downloadGraph;
  $("#send").onsubmit = () => sendToNeo4j(false);
  $("#send").oninput = clearStatus;
  $("#replace").onclick = () => sendToNeo4j(true);
  $("#choose-file").onclick = () => $("#file").click();
  document.onsubmit = (event) => event.preventDefault();
  changeSpeed();
  settings = config.defaults;
  restartWithChanges(savedRun.settings ?? {}, savedRun.nodes ?? Number(settings.start));
}

initializePage();
