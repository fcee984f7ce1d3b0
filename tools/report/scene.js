// The diagram's facts as linked objects, and the two ways to lay them along the axis: by the clock,
// or in steps, where each call follows close on its causes. In neither does a message's arrow point
// backwards.
"use strict";

const STEPS = { call: 4, between: 1, message: 3, gap: 12 };

class Scene {
  constructor({ rows, sites, messages, races, focus, windowStart }) {
    this.rows = rows.map((row, line) => Scene.#readRow(row, line, sites));
    this.calls = this.rows.flatMap((row) => row.calls);
    this.focus = focus;
    this.windowStart = windowStart;
    this.rowOfRank = new Map(this.rows.map((row) => [row.rank, row]));
    this.messages = messages.map((message) => this.#readMessage(message));
    this.races = new Map(races.map((race) => [race[0], this.#readRace(race)]));
    this.#countSteps();
    for (const row of this.rows) Scene.#delaySends(row.calls);
    const last = Math.max(...this.calls.map((call) => call.lastStep));
    for (const call of this.calls) if (call.unfinished) call.lastStep = last + STEPS.gap;
  }

  static #readRow(source, line, sites) {
    const row = { ...source, line };
    row.calls = source.calls.map(([number, start, end, site]) => {
      const last = number === row.total - 1;
      return { row, number, start, end, site: sites[site], sent: [], received: [], races: [],
               unfinished: last && row.unfinished, endsBadly: last && row.endsBadly };
    });
    row.numbered = new Map(row.calls.map((call) => [call.number, call]));
    return row;
  }

  // Undefined for a call that the page does not hold.
  #call(rank, number) {
    return this.rowOfRank.get(rank)?.numbered.get(number);
  }

  #readMessage([sender, sendCall, receiver, doneCall, tag, bytes]) {
    const from = this.#call(sender, sendCall);
    const to = this.#call(receiver, doneCall);
    const message = { sender, receiver, tag, bytes, from, to };
    from.sent.push(message);
    to?.received.push(message);
    return message;
  }

  #readRace([, rank, number, taken, beforeFailure, rivalCount, rivals = []]) {
    const send = (place) => ({ rank: place[0], call: this.#call(...place) });
    const race = { call: this.#call(rank, number), taken: taken && send(taken), beforeFailure,
                   rivalCount, rivals: rivals.map(send) };
    race.call.races.push(race);
    return race;
  }

  // Causes come earlier by the clock, so one pass in that order meets each before its effects. A
  // collective ends after every collective that had begun, which includes its other parts. Calls
  // from distant parts of the run must not stand side by side, so each part has steps of its own.
  #countSteps() {
    const events = this.calls.flatMap((call) => [[call.start, call, false], [call.end, call, true]]);
    let collective = 0;
    let last = 0;
    let part = { firstStep: 0, inWindow: false };
    for (const [, call, isEnd] of events.sort((a, b) => a[0] - b[0])) {
      const { row } = call;
      const isCollective = call.site.class === "collective";
      if (isEnd) {
        call.lastStep = call.received.reduce(
          (step, { from }) => Math.max(step, from.firstStep + STEPS.message),
          (isCollective ? collective : call.firstStep) + STEPS.call);
        last = Math.max(last, call.lastStep);
        row.latest = call;
      } else {
        const skipped = row.latest && row.latest.number < call.number - 1;
        const inWindow = call.start >= this.windowStart;
        if ((skipped && row.latest.part === part) || inWindow !== part.inWindow)
          part = { firstStep: last + STEPS.gap, inWindow };
        call.part = part;
        call.firstStep = Math.max(part.firstStep, (row.latest?.lastStep ?? 0) + STEPS.between);
        if (isCollective) collective = Math.max(collective, call.firstStep);
      }
    }
  }

  // A sender that never waits would run far ahead of its receiver. This moves each send up to its
  // receive, as far as it can without moving a collective or the end of any receive.
  static #delaySends(calls) {
    const targets = (call) => call.sent.map(({ to }) => to).filter(Boolean);
    let limit = Infinity;
    for (const call of [...calls].reverse()) {
      if (call.received.length) limit = call.lastStep;
      limit = targets(call).reduce(
        (step, to) => Math.min(step, to.lastStep - STEPS.call), limit - STEPS.call);
      if (call.site.class === "collective" || limit < call.firstStep) limit = call.firstStep;
      call.latestStart = limit;
      limit -= STEPS.between;
    }
    let earliest = 0;
    for (const call of calls) {
      const delayed = !call.received.length && targets(call).some((to) => to.part === call.part);
      call.firstStep = delayed ? call.latestStart : Math.max(call.firstStep, earliest);
      call.lastStep = Math.max(call.lastStep, call.firstStep + STEPS.call);
      earliest = call.lastStep + STEPS.between;
    }
  }

  // Gives each call its `left` and `right` on the axis, and the scene its `first` and `last`.
  layOut(byTime) {
    Object.assign(this, { byTime, first: Infinity, last: 0 });
    for (const call of this.calls) {
      [call.left, call.right] = byTime ? [call.start, call.end] : [call.firstStep, call.lastStep];
      this.first = Math.min(this.first, call.left);
      this.last = Math.max(this.last, call.right);
    }
  }

  // The calls that end at most so many steps before or after a call does.
  around({ lastStep }, before, after) {
    return this.calls.filter(
      (call) => call.lastStep >= lastStep - before && call.lastStep <= lastStep + after);
  }

  // The call at which the run failed, or else the last.
  get focusCall() {
    const row = this.rowOfRank.get(facts.ending.rank);
    return row?.calls.findLast((call) => call.start <= this.focus) ??
      this.calls.reduce((last, call) => (call.lastStep > last.lastStep ? call : last));
  }
}

function describeMessages(messages, describe) {
  const most = 4;
  const lines = messages.slice(0, most).map((message) =>
    `${describe(message)}, tag ${message.tag}` +
    (message.bytes < 0 ? "" : `, ${formatBytes(message.bytes)}`) +
    (message.to ? "" : ", never received"));
  return messages.length > most ? [...lines, `and ${messages.length - most} more`] : lines;
}

function describeRace({ taken, rivals, rivalCount, beforeFailure }) {
  const send = ({ rank, call }) => `rank ${rank}${call ? ` (${withoutFolders(call.site.at)})` : ""}`;
  const more = rivalCount > rivals.length ? ` or ${rivalCount - rivals.length} more` : "";
  const other = rivals.length ? `could have matched ${rivals.map(send).join(", ")}${more}`
    : rivalCount === 0 ? "could have been cancelled first" : "could have gone another way";
  return `Race: it ${taken ? `matched ${send(taken)}` : "matched nothing"}, and ${other}.` +
    (beforeFailure ? " It is in the failure's causal past." : "");
}

function describeCall(call) {
  const { site } = call;
  return [
    `${site.call} on rank ${call.row.rank}${site.thread ? `, thread ${site.thread}` : ""}`,
    site.at + (site.function && ` in ${site.function}`),
    `from ${formatTime(call.start, 1000)}, ` +
      (call.unfinished ? "never returned" : `for ${formatDuration(call.end - call.start)}`),
    ...describeMessages(call.sent, (message) => `to rank ${message.receiver}`),
    ...describeMessages(call.received, (message) => `from rank ${message.sender}`),
    ...call.races.slice(0, 3).map(describeRace),
    ...(call.endsBadly ? ["This was the rank's last call."] : []),
  ];
}
