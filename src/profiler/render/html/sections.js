const each = (ms) => duration(ms * drawing.per_step);
const ofWindow = (ms) => percent(ms / report.window_ms);
const scope = report.steps ? ", each step" : "";
const code = (text, title = "") => element("code", { title }, text);
const causeLabel = (cause) => drawing.causes.find(({ id }) => id === cause).label;
const range = ({ low, high }) => (times(low) === times(high) ? "" : `Range: ${times(low)} to ${times(high)}.`);

const onRank = ({ rank }) => (rank === null ? "" : `Rank ${rank}: `);

const isOfMemory = ({ id }) => id === "leak" || id === "out_of_memory";

function place(where) {
  if (!where) return "line unknown";
  if (!where.file) return where.function;
  return `${where.file.split("/").at(-1)}${where.line ? `:${where.line}` : ""} in ${where.function ?? "code"}`;
}

function verdict() {
  const others = report.what_if.filter((gpu) => gpu.id.startsWith("gpu:"));
  return [
    faint("gpuwhy ", report.run?.command && code(report.run.command)),
    element("h1", {}, report.verdict.summary),
    ...others.map((gpu) => element("p", {}, `${gpu.title} ${gpu.speedup ? range(gpu) : ""} ${gpu.advice ?? ""}`)),
    ...report.findings.filter(isOfMemory).map((one) => element("p", { className: "warning" }, onRank(one) + one.text)),
    ...report.warnings.map((text) => element("p", { className: "warning" }, text)),
    ...report.record_next.map((text) => faint(text)),
  ];
}

function breakdown() {
  const parts = Object.entries(report.breakdown_ms)
    .filter(([, ms]) => ms >= 0.005 * report.window_ms && ms > 0)
    .sort((a, b) => b[1] - a[1]);
  const fill = (cause) => `background: var(--${drawing.causes.find(({ id }) => id === cause).colour})`;
  return [
    element("div", { className: "stack" },
      parts.map(([cause, ms]) => element("div", { style: `flex: ${ms / report.window_ms * 100}; ${fill(cause)}` }))),
    element("div", { className: "legend" }, parts.map(([cause, ms]) =>
      element("span", {}, element("i", { className: "swatch", style: fill(cause) }),
        `${causeLabel(cause)} `, element("b", {}, each(ms)), ` ${ofWindow(ms)}`))),
    report.profiler_cost_ms >= 0.03 * report.window_ms && report.window_ms > 0 &&
      faint(`About ${each(report.profiler_cost_ms)} of this is the profiler's own cost. ${drawing.remark_on_cost}`),
  ];
}

function fixes() {
  const endsPhase = (fix) => fix.speedup > drawing.all_of_a_phase;
  return report.what_if.filter((fix) => fix.id.startsWith("fix:") && fix.speedup >= 1.05).map((fix) =>
    element("div", { className: "fix" },
      element("b", {}, (fix.upper_bound ? "up to " : "") + times(endsPhase(fix) ? fix.job_speedup : fix.speedup)),
      element("div", {}, element("b", {}, fix.title), ` ${fix.advice}`, faint(endsPhase(fix) ? "That is for the whole job." : `${range(fix)} Whole job: ${times(fix.job_speedup)}.`))));
}

const plan = () => report.plan && element("p", {}, "In this order: ",
  report.plan.stages.map((stage) => `${stage.title} (${times(stage.speedup)} so far).`).join(" "));

function phases() {
  if (report.phases.length < 2) return null;
  const fill = (index) => (index < 0 ? "" : `background: var(--${drawing.phases[index].colour})`);
  const job = report.phases.reduce((sum, phase) => sum + phase.total_ms, 0);
  const bestFix = ({ what_if: [fix] }) => fix?.rule && fix.speedup >= 1.05 ? `${fix.title} ${times(fix.speedup)}; whole job ${times(fix.job_speedup)}.` : "";
  return [
    element("div", { className: "stack" }, drawing.phase_strip.map(([index, ms]) =>
      element("div", { style: `flex: ${ms / job * 100}; ${fill(index)}`, title: report.phases[index]?.name ?? "not captured" }))),
    table(report.phases, [
      { title: "Phase", value: (row) => row.name, show: (name, row) => [element("i", { className: "swatch", style: fill(report.phases.indexOf(row)) }), name] },
      { title: "Time", value: (row) => row.total_ms, show: (ms) => `${duration(ms)} (${percent(ms / job)})` },
      { title: "Steps", value: (row) => row.steps?.count_in_run ?? null },
      { title: "Step", value: (row) => row.steps?.mean_ms ?? null, show: duration },
      { title: "Limit", value: (row) => (row.steps ? causeLabel(row.verdict.cause) : "") },
      { title: "Best fix", value: bestFix },
    ]),
  ];
}

const events = () => table(report.events.slice(0, 20), [
  { title: "Event", value: (row) => drawing.event_labels.find(({ id }) => id === row.name).label },
  { title: "Time", value: (row) => row.total_ms, show: duration },
  { title: "Times", value: (row) => row.count },
  { title: "Line", value: (row) => row.location && place(row.location), show: (text) => code(text) },
  { title: "Advice", value: (row) => row.advice },
]);

function speedSlider() {
  const curve = drawing.speed_curve;
  if (curve.length === 0) return null;
  const result = element("p", { id: "speed-result", ariaLive: "polite" });
  const slider = element("input", { type: "range", min: 0, max: curve.length - 1, ariaLabel: "GPU speed" });
  slider.value = curve.findIndex(([gpu]) => gpu === 2);
  slider.oninput = () => {
    const [gpu, program] = curve[slider.value];
    result.replaceChildren("With a GPU ", element("b", {}, `${gpu}x`), " as fast, the program is ",
      element("b", {}, times(program)), ` as fast: ${each(report.window_ms / program)}${report.steps ? " a step" : ""}.`);
  };
  slider.oninput();
  return [slider, result, faint("Each position is a replay of this run.")];
}

function locations() {
  const usualState = ({ thread_states: states }) =>
    states && Object.keys(states).reduce((a, b) => (states[a] >= states[b] ? a : b)).replaceAll("_", " ");
  const under = (row) => row.call ?? (row.library && place(row.library));
  const parts = (row) => row.within.length > 0 && !row.call
    ? row.within.map((part) => faint("└ ", code(place(part)), ` ${each(part.idle_ms)}`))
    : [under(row) && faint("└ ", code(under(row)))];
  return table(report.locations.filter((row) => row.idle_ms >= 0.002 * report.window_ms).slice(0, 50), [
    { title: "Line", value: place, show: (text, row) => [code(text, row.file ?? ""), ...parts(row)] },
    { title: "GPU idle", value: (row) => row.idle_ms, show: (ms) => `${each(ms)} (${ofWindow(ms)})` },
    { title: "Cause", value: (row) => causeLabel(row.cause) },
    { title: "Thread", value: usualState },
  ]);
}

const timeColumn = (title, field) => ({ title, value: (row) => row[field], show: each });
const countColumn = { title: "Calls", value: (row) => row.count, show: (count) => +figures(count * drawing.per_step) };

const callSites = () => table(report.call_sites.slice(0, 50), [
  { title: "Line", value: place, show: (text, row) => code(text, row.file ?? "") },
  timeColumn("Time", "total_ms"),
  countColumn,
  { title: "CUDA call", value: (row) => row.call },
]);

const kernels = () => table(report.kernels, [
  { title: "Kernel", value: (row) => row.short_name, show: (text, row) => code(text, row.name) },
  timeColumn("Time", "total_ms"),
  countColumn,
  { title: "Mean", value: (row) => row.total_ms / row.count, show: duration },
  { title: "Limit", value: (row) => row.limit.replace("_", " ") },
]);

const copies = () => table(report.copies, [
  { title: "Direction", value: (row) => row.direction.replace("_", " ") },
  timeColumn("Time", "total_ms"),
  countColumn,
  { title: "Size", value: (row) => row.bytes, show: (count) => bytes(count * drawing.per_step) },
  { title: "GB/s", value: (row) => row.gb_per_s, show: (rate) => rate.toFixed(1) },
  { title: "Host memory", value: (row) => (row.managed ? "managed" : row.pinned === null ? "" : row.pinned ? "pinned" : "pageable") },
]);

const ranges = () => table(report.ranges, [
  { title: "Range", value: (row) => row.name, show: (text) => code(text) },
  timeColumn("CPU", "cpu_ms"),
  timeColumn("GPU", "gpu_ms"),
  countColumn,
]);

const operators = () => table(report.gpu_time.by_operator.slice(0, 200), [
  { title: "Operator", value: describeOperator, show: (text) => code(text) },
  timeColumn("Time", "gpu_ms"),
  countColumn,
  { title: "TFLOP/s", value: (row) => row.tflops, show: figures },
  { title: "GB/s", value: (row) => row.gb_per_s, show: figures },
  { title: "Limit", value: (row) => row.limit.replace("_", " ") },
]);

const gpuLines = () => table(report.gpu_time.by_line.slice(0, 100), [
  { title: "Line", value: place, show: (text, row) => code(text, row.file ?? "") },
  { title: "GPU time", value: (row) => row.gpu_ms, show: (ms) => `${each(ms)} (${percent(ms / report.gpu_time.total_ms)})` },
]);

const holders = (rows, title) => table(rows.slice(0, 50), [
  { title, value: (row) => onRank(row) + place(row.location), show: (text) => code(text) },
  { title: "Size", value: (row) => row.bytes, show: bytes },
  { title: "Allocations", value: (row) => row.allocations },
  { title: "Kind", value: (row) => row.kind?.replace("_", " ") ?? null },
]);

const failures = () => [
  ...report.failed_calls.map((failure) => element("p", { className: "warning" },
    `${onRank(failure)}${failure.call}: ${failure.error} (error ${failure.code}, ${failure.count}×)`,
    failure.location && ` at ${place(failure.location)}`)),
  ...report.devices.map((device) => holders(device.memory_at_failure, `What held GPU ${device.number}'s memory`)),
];

const memory = () => report.devices.filter((device) => device.shown).flatMap((device, index) => [
  device.tensors_at_peak && element("p", {},
    `At the peak, ${bytes(device.tensors_at_peak.allocated_bytes)} was in tensors, of ${bytes(device.tensors_at_peak.reserved_bytes)} reserved.`),
  ...(memoryByLine(device, index) ?? []),
  holders(device.memory_at_peak, `What held GPU ${device.number}'s memory at its peak`),
  device.memory_at_peak.some((row) => ["gradients", "activations"].includes(row.kind)) &&
    faint("Each pass's workspaces count with its tensors."),
]);

const knownTime = (title, value) => ({ title, value, show: duration });

function ranks() {
  if (!report.ranks) return null;
  const { straggler, shown } = report.ranks;
  const part = (title, field) => ({ title, value: (row) => row[field], show: ofWindow });
  return [
    straggler && element("p", {}, `The others wait for rank ${straggler.rank}. Its own cause is ${causeLabel(straggler.cause)}.`),
    table(report.ranks.each, [
      { title: "Rank", value: (row) => row.rank },
      part("GPU work", "gpu_ms"),
      part("Waiting", "waiting_ms"),
      part("Communicating", "communication_ms"),
      knownTime("Step", (row) => row.step_ms),
      { title: "Host", value: (row) => row.host },
    ]),
    faint(`The lines, kernels and timeline are those of rank ${shown}.`),
  ];
}

const windows = () => [
  report.drift && element("p", {}, report.drift.text),
  table(report.windows, [
    knownTime("Start", (row) => row.start_ms),
    knownTime("Step", (row) => row.step_ms),
    { title: "GPU work", value: (row) => row.breakdown_ms.gpu / row.window_ms, show: percent },
    { title: "Limit", value: (row) => causeLabel(row.cause) },
  ], 0),
];

function deviceFacts(device) {
  const facts = [
    device.name ?? "unnamed",
    device.peak_memory_bytes !== null && `peak memory ${bytes(device.peak_memory_bytes)}`,
    device.energy_joules !== null && `${figures(device.energy_joules * drawing.per_step)} J${report.steps ? " a step" : ""}`,
  ];
  return faint(`${device.rank === null ? "" : `Rank ${device.rank}, `}GPU ${device.number}: ${facts.filter(Boolean).join(", ")}`);
}

const charts = chartsOverTime();
document.querySelector("main").append(...[
  ...verdict(),
  section("failures", "Failed CUDA calls", failures()),
  section("breakdown", report.steps ? `Each step (${report.steps.count_in_run} steps)` : "Where the time goes", breakdown()),
  section("fixes", "What would help", [...fixes(), plan()]),
  section("phases", "Phases along the run", phases()),
  section("events", "Outside the typical step", events()),
  section("ranks", "Ranks", ranks()),
  section("windows", "Over the job", windows()),
  section("locations", report.verdict.cause === "unused" ? "What ran instead" : `Where the GPU waits${scope}`, locations()),
  section("scopes", `What the GPU does${scope}`, flameGraph()),
  section("picture", "Timeline", timelinePanel()),
  section("speed", "A faster or slower GPU", speedSlider()),
  section("gpu", "On the GPU", [...report.findings.filter((one) => !isOfMemory(one)).map((one) => element("p", {}, onRank(one) + one.text)), ...report.devices.filter((device) => device.shown).map(deviceFacts)]),
  section("roofs", "Roofline", rooflinePlot()),
  section("operators", `GPU time by operator${scope}`, operators()),
  section("lines", `GPU time by line${scope}`, gpuLines()),
  section("memory", "Memory", memory()),
  section("charts", "Over the run", charts.length > 0 && element("div", { className: "charts" }, charts)),
  section("kernels", `Kernels${scope}`, kernels()),
  section("copies", `Copies${scope}`, copies()),
  section("calls", `Waits, pageable copies and allocations${scope}`, callSites()),
  section("ranges", `Ranges${scope}`, ranges()),
].filter(Boolean));
