// The diagram's facts as linked objects, and the two ways to lay them along the axis: by the clock,
// or in steps, where each call follows close on its causes. In neither does a message's arrow point
// backwards.
"use strict";

const STEPS = { call: 4, between: 1, message: 3, gap: 12 };
const MOST_LINES = 200;
const MOST_THREADS = 9;

const distanceFrom = (call, position) => Math.max(call.left - position, position - call.right, 0);

class Scene {
  constructor({ rows, sites, messages, races, focus, windowStart }) {
    this.rows = rows.map((row) => Scene.#readRow(row, sites));
    this.calls = this.rows.flatMap((row) => row.calls);
    this.focus = focus;
    this.windowStart = windowStart;
    this.rowOfRank = new Map(this.rows.map((row) => [row.rank, row]));
    this.messages = messages.map((message) => this.#readMessage(message, sites));
    this.races = new Map(races.map((race) => [race[0], this.#readRace(race)]));
    this.#assignLines();
    this.#readEnding(facts.ending);
    this.#countSteps();
    for (const row of this.rows) Scene.#delaySends(row.calls);
    const last = Math.max(...this.calls.map((call) => call.lastStep));
    for (const call of this.calls) if (call.unfinished) call.lastStep = last + STEPS.gap;
  }

  static #readRow(source, sites) {
    const row = { ...source };
    row.calls = source.calls.map(([number, start, end, site]) => {
      const last = number === row.total - 1;
      return { row, number, start, end, site: sites[site],
               messages: [], sent: [], received: [], races: [],
               unfinished: last && row.unfinished, endsBadly: last && row.endsBadly };
    });
    row.numbered = new Map(row.calls.map((call) => [call.number, call]));
    return row;
  }

  // Undefined for a call that the page does not hold.
  #call(rank, number) {
    return this.rowOfRank.get(rank)?.numbered.get(number);
  }

  // `from` and `to` are the calls at the ends of its arrow, if the page holds them. A receive that
  // never completed is given by its posting, which has no arrow if it came before the send.
  #readMessage([sender, receiver, tag, bytes, send, receive, completion, posting, probe], sites) {
    const from = this.#call(sender, send[0]);
    const to = receive && this.#call(receiver, receive[0]);
    const message = { sender, receiver, tag, bytes, from, to, sendSite: sites[send[1]],
                      receiveSite: receive && sites[receive[1]],
                      hasArrow: Boolean(from && to) && from.start < to.end };
    if (message.hasArrow) {
      from.sent.push(message);
      to.received.push(message);
    }
    const completer = this.#call(sender, completion);
    const poster = this.#call(receiver, posting);
    const parts = [[from, "sent"], [completer !== from && completer, "completed the send"],
                   [to, from && !message.hasArrow ? "posted for the message" : "received"],
                   [poster !== to && poster, "posted for the message"],
                   [this.#call(receiver, probe), "found the message"]];
    for (const [call, role] of parts) if (call) call.messages.push({ message, role });
    return message;
  }

  // Each thread of a rank has a line of its own, as far as there is room.
  #assignLines() {
    const most = clamp(Math.floor(MOST_LINES / this.rows.length), 1, MOST_THREADS);
    this.lines = [];
    for (const row of this.rows) {
      const threads = [...new Set(["", ...row.calls.map((call) => call.site.thread ?? "")])]
        .sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
      row.line = this.lines.length;
      threads.slice(0, most).forEach((thread, i) => this.lines.push({ row, line: row.line + i,
        label: !i ? `rank ${row.rank}` : i === most - 1 && threads.length > most ? "  others"
          : `  ${thread}` }));
      for (const call of row.calls)
        call.line = row.line + Math.min(threads.indexOf(call.site.thread ?? ""), most - 1);
    }
  }

  #readEnding({ cycle, lastMessage }) {
    const calls = cycle.map((rank) => this.lastCallOf(rank));
    calls.forEach((call, i) => call && (call.awaited = calls[(i + 1) % calls.length]));
    this.cycle = calls.filter(Boolean);
    const [from, to] = [lastMessage?.send, lastMessage?.receive].map(
      (end) => end && this.#call(end.rank, end.number));
    this.lastMessage = to && { from, to };
  }

  lastCallOf(rank) {
    return this.#call(rank, this.rowOfRank.get(rank)?.total - 1);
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
    if (byTime) this.#extendUnfinished();
  }

  // They run a little past the last that is known of any rank, so that each has some length.
  #extendUnfinished() {
    const unfinished = this.calls.filter((call) => call.unfinished);
    const recent = this.nearestEnds(this.last, 40).at(-1);
    if (unfinished.length) this.last += Math.max(1, (this.last - recent) / 5);
    for (const call of unfinished) call.right = this.last;
  }

  nearestEnds(position, count) {
    return this.calls.map((call) => call.right)
      .sort((a, b) => Math.abs(a - position) - Math.abs(b - position)).slice(0, count);
  }

  // The calls that end at most so many steps before or after a call does.
  around({ lastStep }, before, after) {
    return this.calls.filter(
      (call) => call.lastStep >= lastStep - before && call.lastStep <= lastStep + after);
  }

  // The call at which the run failed or is deadlocked, or else the last. If ranks are left out, the
  // last calls may be about those alone, so it is the last that has an arrow.
  get focusCall() {
    const row = this.rowOfRank.get(facts.ending.rank);
    const isPartial = facts.ending.outcome === "finished" && this.rows.length < facts.run.size;
    const drawn = isPartial ? this.calls.filter((call) => call.received.length) : [];
    return row?.calls.findLast((call) => call.start <= this.focus) ?? this.cycle[0] ??
      (drawn.length ? drawn : this.calls).reduce(
        (last, call) => (call.lastStep > last.lastStep ? call : last));
  }
}
