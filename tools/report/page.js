// Fills in the page's words, and starts the diagram and the matrix.
"use strict";

// A place without its folders, which appear under the pointer. Only a long name may break.
function makeAt(at) {
  const name = withoutFolders(at);
  return Object.assign(make("code.at", name.slice(0, -24), make("span", name.slice(-24))), { title: at });
}

function makePlace(place) {
  return make("span", makeAt(place.at), ` ${place.call}`,
              place.function && make("span.faint", " in ", make("code", place.function)));
}

// The numbers of a text such as "ranks 0, 2-4", which may break only between ranges.
function makeRanges(text) {
  return make("span", ...text.replace(/^ranks? /, "").split(/( )/).map(
    (part) => (part === " " ? part : make("span.range", part))));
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
  byId("summary").append(makeProse(ending.summary.replace(/^[a-z]/, (first) => first.toUpperCase())));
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
    const at = frame.file ? `${frame.file}:${frame.line}`
      : frame.module ? `${frame.module}+${frame.address}` : "";
    const tag = frame.in_mpi || !frame.file ? "span.faint" : "span";
    return [make(tag, make("code", frame.function ?? "??")), make(tag, makeAt(at))];
  }));
}

// Null stands for source that was not found, or not asked for.
function makeSource(source) {
  if (!source?.lines.length) return "";
  const indent = Math.min(...source.lines.filter((text) => text.trim()).map((text) => text.search(/\S/)));
  const rows = source.lines.map((text, i) => make(source.first + i === source.line ? "div.here" : "div",
    make("span.faint", String(source.first + i).padStart(5) + "  "), text.slice(indent)));
  return make("div", make("pre.source", ...rows), source.edited &&
    make("p.caveat.note", "This file has been edited since, so its lines may have moved."));
}

// Such as "ranks 0, 2-4".
function ranksIn(text) {
  const ranges = text.match(/^ranks? (\d+(?:(?:-|, )\d+)*)/)?.[1].split(", ") ?? [];
  return diagram.scene.rows.map((row) => row.rank).filter((rank) => ranges.some((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return rank >= first && rank <= last;
  }));
}

function makeRankButtons(who) {
  const calls = ranksIn(who).map((rank) => diagram.scene.lastCallOf(rank)).filter(Boolean);
  return make("div.buttons", ...calls.map((call, i) => makeButton(
    calls.length === 1 ? "Show" : `${i ? "" : "Show "}${call.row.rank}`, () => diagram.showCalls(call))));
}

// The text has two columns, as mpirr info prints them.
function makeWhereabouts(text) {
  const rows = text.split("\n").filter(Boolean).map((line) => {
    const [, who, what] = line.match(/^ {2}(\S.*?) {2,}(.*)/s) ?? [line, "", line];
    return [make("span.who", makeProse(who)), make("div", makeProse(what), " ", who === "cycle"
      ? make("div.buttons", makeButton("Show", () => diagram.showFailure())) : makeRankButtons(who))];
  });
  return makeTable(null, rows);
}

function makeLastMessage(message) {
  const { send, receive } = message;
  const { from, to } = diagram.scene.lastMessage ?? {};
  return [make("h3", `The last message that rank ${receive.rank} received`),
          make("p", `From rank ${send.rank}, ${describeSize(message)}, sent at `, makePlace(send),
               " and received at ", makePlace(receive), ". ",
               to && makeButton("Show", () => diagram.showCalls(to, [from]))),
          makeSource(message.source)];
}

function showEnding({ ending, unreceived }) {
  const section = byId("ending");
  if (ending.source)
    section.append(make("h3", `Where rank ${ending.source.rank} ${ending.rank < 0 ? "waits" : "failed"}: `,
                        makeAt(`${ending.source.file}:${ending.source.line}`)), makeSource(ending.source));
  if (ending.lastMessage) section.append(...makeLastMessage(ending.lastMessage));
  if (ending.backtrace.length)
    section.append(make("h3", `${ending.exception ? "Traceback" : "Backtrace"} of rank ${ending.rank}`),
                   ending.exception ? make("pre", ending.exception) : "", makeBacktrace(ending.backtrace));
  if (ending.outcome === "finished")
    section.append(make("p.faint", "Every rank finalized and exited with status 0."));
  else
    section.append(make("h3", "Where the ranks were"), makeWhereabouts(ending.ranks));
  if (!unreceived.count) return;
  const rows = unreceived.lines.map((send) => [makeAt(send.at),
    (send.count > 1 ? `${counted(send.count, "message")}, such as from ` : "") +
      `rank ${send.from} to rank ${send.to}, tag ${send.tag}`]);
  section.append(make("h3", `${counted(unreceived.count, "message")} never received`),
                 makeTable(null, rows), makeRemainder(unreceived.lineCount, rows.length, "line"));
}

function makeGroup(group) {
  const outcomes = {
    match: "could have matched another message",
    cancelWon: "could have matched before being cancelled",
    cancelLost: "could have been cancelled before matching",
  };
  const example = diagram.scene.races.get(group.example);
  const button = example && makeButton("Show", () => diagram.showRace(example));
  const rows = group.sends.map((send) =>
    [makePlace(send), send.matched, send.rivalled, makeRanges(send.ranks ?? "")]);
  return make(group.beforeFailure ? "li.suspect" : "li", button, makePlace(group),
    make("p", makeProse(`${counted(group.count, "call")} on ${group.ranks} ${outcomes[group.kind]}. `),
         group.beforeFailure &&
           make("strong", `${formatCount(group.beforeFailure)} in the failure's causal past.`)),
    makeSource(group.source),
    rows.length && makeTable(["Send", "Matched", "Could have", "From ranks"], rows),
    makeRemainder(group.sendCount, rows.length, "line"));
}

function showRaces({ races }) {
  const section = byId("races");
  const summary = races.count
    ? `${counted(races.count, "race")} at ${counted(races.groupCount, "line")}` +
      (races.groups[0].beforeFailure ? ", the nearest to the failure first." : ".")
    : "None: no receive could have matched another message.";
  section.append(make("p.faint", summary),
                 make("ol.races", ...races.groups.map(makeGroup)),
                 makeRemainder(races.groupCount, races.groups.length, "line"));
  if (races.oneSided)
    section.append(make("p", makeProse("The run has one-sided calls, whose order is not searched " +
                                       "and may change its result.")));
  if (races.failedPolls)
    section.append(make("p", makeProse("A poll that failed might have succeeded. That is not " +
                                       "searched, and may change the result.")));
  if (!races.choiceCount) return;
  const rows = races.choices.map((choice) =>
    [makePlace(choice), makeProse(`${counted(choice.count, "call")} on ${choice.ranks}`)]);
  section.append(make("h3", "Requests that could complete in another order"), makeTable(null, rows),
                 makeRemainder(races.choiceCount, rows.length, "line"));
}

function showCoverage({ run, ending, diagram: { omitted } }, { calls, rows }) {
  byId("go-failure").hidden = byId("key-failure").hidden = ending.rank < 0 && !ending.cycle.length;
  if (ending.rank < 0) {
    byId("go-failure").textContent = "Deadlock";
    byId("key-failure").lastChild.textContent = " deadlock";
  }
  const ranks = rows.length < run.size ? `, on ${rows.length} of ${run.size} ranks` : "";
  byId("coverage").textContent =
    (calls.length < run.calls
      ? `The page holds ${formatCount(calls.length)} of ${counted(run.calls, "call")}${ranks}; ` +
        "hatching stands for the rest, whose messages have no arrows. " : "") +
    (omitted ? `${formatCount(omitted)} arrows and marks did not fit.` : "");
}

function showFiles({ files }) {
  const rows = files.listed.map((file) => [make("code", file.path),
    [file.read && `read${file.kept ? "" : " (not kept)"}`, file.written && "written",
     file.removed && "removed"].filter(Boolean).join(", "),
    file.bytes === null ? "" : formatBytes(file.bytes)]);
  byId("files").hidden = !rows.length;
  if (rows.length)
    byId("files").append(makeTable(["Name", "Use", "Size when read"], rows),
                         makeRemainder(files.count, rows.length, "file"));
}

// A run that failed opens on its failure, and any other on its first race if that is in view.
function selectFirst({ ending, races }) {
  const suspect = diagram.scene.races.get(races.groups[0]?.example)?.call;
  if (ending.outcome !== "finished") diagram.select(diagram.frameFailure());
  else if (suspect && diagram.isInView(suspect)) diagram.select(suspect);
}

const diagram = new Diagram(facts.diagram);
const traffic = new Traffic(facts.traffic);
showHeader(facts);
showEnding(facts);
showRaces(facts);
showCoverage(facts, diagram.scene);
showFiles(facts);
selectFirst(facts);
