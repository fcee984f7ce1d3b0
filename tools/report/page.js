// Fills in the page's words, and starts the diagram and the matrix.
"use strict";

// A place without its folders, which appear under the pointer.
function makeAt(at) {
  return Object.assign(make("code.at", withoutFolders(at)), { title: at });
}

function makePlace(place) {
  return make("span", makeAt(place.at), ` ${place.call}`,
              place.function && make("span.faint", " in ", make("code", place.function)));
}

function makeRemainder(total, shown, noun) {
  return total > shown ? make("p.note", `And ${counted(total - shown, `more ${noun}`)}.`) : "";
}

function showHeader({ run, ending }) {
  const program = withoutFolders(run.program);
  document.title = `${program} ${ending.outcome} - mpirr report`;
  byId("outcome").textContent = ending.outcome;
  byId("outcome").classList.add(ending.outcome);
  byId("program").textContent = program;
  byId("summary").textContent = ending.summary.replace(/^[a-z]/, (first) => first.toUpperCase());
  byId("creator").textContent = `Made by ${run.creator}`;

  const time = new Date(Number(run.time || NaN) / 1e6).toJSON();
  const entries = [
    ["Command", make("code", run.command)],
    ["Ranks", formatCount(run.size)],
    ["Messages", formatCount(run.messages)],
    ["Exit status", String(ending.status)],
    ["MPI", run.mpi.split(/[\n,]/)[0].replace(/\s*Version:\s*/, " ")],
    ["Recorded", time && `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`],
  ];
  for (const [term, value] of entries)
    if (value) byId("run").append(make("div", make("dt", term), make("dd", value)));

  byId("caveat").hidden = !ending.unreproduced.length;
  byId("caveat").textContent = `The program calls ${ending.unreproduced.join(", ")}, which a ` +
    "replay does not reproduce. The races and the diagram come from a replay.";
}

function makeBacktrace(frames) {
  return makeTable(null, frames.map((frame) => {
    const at = frame.file ? `${frame.file}:${frame.line}` : frame.module ?? "";
    const tag = frame.in_mpi || !frame.file ? "span.faint" : "span";
    return [make(tag, make("code", frame.function ?? "??")), make(tag, makeAt(at))];
  }));
}

// The text has two columns, as mpirr info prints them.
function makeWhereabouts(text) {
  const rows = text.split("\n").filter(Boolean).map((line) => {
    const [, who, what] = line.match(/^ {2}(\S.*?) {2,}(.*)/s) ?? [line, "", line];
    return [make("span.who", who), what];
  });
  return makeTable(null, rows);
}

function showEnding({ ending, unreceived }) {
  const section = byId("ending");
  if (ending.backtrace.length)
    section.append(make("h3", `Backtrace of rank ${ending.rank}`), makeBacktrace(ending.backtrace));
  if (ending.outcome === "finished")
    section.append(make("p.faint", "Every rank finalized and exited with status 0."));
  else
    section.append(make("h3", "Where the ranks were"), makeWhereabouts(ending.ranks));
  if (!unreceived.count) return;
  const rows = unreceived.lines.map((send) => [makeAt(send.at),
    (send.count > 1 ? `${formatCount(send.count)}, such as ` : "") +
      `rank ${send.from} to rank ${send.to}, tag ${send.tag}`]);
  section.append(make("h3", `${counted(unreceived.count, "message")} never received`),
                 makeTable(null, rows), makeRemainder(unreceived.lineCount, rows.length, "line"));
}

function makeGroup(group, diagram) {
  const outcomes = {
    match: "could have matched another message",
    cancelWon: "could have matched before being cancelled",
    cancelLost: "could have been cancelled before matching",
  };
  const example = diagram.scene.races.get(group.example);
  const button = example && make("button", "Show");
  button?.addEventListener("click", () => diagram.showRace(example));
  const rows = group.sends.map((send) =>
    [makePlace(send), send.matched, send.rivalled, send.ranks ?? ""]);
  return make(group.beforeFailure ? "li.suspect" : "li", button, makePlace(group),
    make("p", `${counted(group.count, "call")} on ${group.ranks} ${outcomes[group.kind]}. `,
         group.beforeFailure &&
           make("strong", `${formatCount(group.beforeFailure)} in the failure's causal past.`)),
    rows.length && makeTable(["Send", "Matched", "Could have", "From"], rows),
    makeRemainder(group.sendCount, rows.length, "line"));
}

function showRaces({ races }, diagram) {
  const section = byId("races");
  const summary = races.count
    ? `${counted(races.count, "race")} at ${counted(races.groupCount, "line")}` +
      (races.groups[0].beforeFailure ? ", the nearest to the failure first." : ".")
    : "None: no receive could have matched another message.";
  section.append(make("p.faint", summary),
                 make("ol.races", ...races.groups.map((group) => makeGroup(group, diagram))),
                 makeRemainder(races.groupCount, races.groups.length, "line"));
  if (!races.choiceCount) return;
  const rows = races.choices.map((choice) =>
    [makePlace(choice), `${counted(choice.count, "call")} on ${choice.ranks}`]);
  section.append(make("h3", "Requests that could complete in another order"), makeTable(null, rows),
                 makeRemainder(races.choiceCount, rows.length, "line"));
}

function showCoverage({ run, ending, diagram: { omitted } }, { calls, rows }) {
  if (ending.rank < 0) byId("zoom-home").textContent = "End";
  const ranks = rows.length < run.size ? `, on ${rows.length} of ${run.size} ranks` : "";
  byId("coverage").textContent =
    (calls.length < run.calls
      ? `The page holds ${formatCount(calls.length)} of ${counted(run.calls, "call")}${ranks}; ` +
        "hatching stands for the rest, whose messages are not drawn. " : "") +
    (omitted ? `${formatCount(omitted)} arrows and marks did not fit.` : "");
}

const diagram = new Diagram(facts.diagram);
const traffic = new Traffic(facts.traffic);
showHeader(facts);
showEnding(facts);
showRaces(facts, diagram);
showCoverage(facts, diagram.scene);
const suspect = diagram.scene.races.get(facts.races.groups[0]?.example)?.call;
if (suspect && diagram.isInView(suspect)) diagram.select(suspect);
