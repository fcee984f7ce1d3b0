// The diagram's facts as linked objects, and the two ways to lay them along the axis. Both keep the
// order of all events, so an arrow never points backwards.
"use strict";

class Scene {
  constructor({ rows, sites, messages, races, focus }) {
    this.rows = rows.map((row, line) => Scene.#readRow(row, line, sites));
    this.calls = this.rows.flatMap((row) => row.calls);
    this.focus = focus;
    this.rowOfRank = new Map(this.rows.map((row) => [row.rank, row]));
    this.messages = messages.map((message) => this.#readMessage(message));
    this.races = new Map(races.map((race) => [race[0], this.#readRace(race)]));
    const times = new Set(this.calls.flatMap((call) => [call.start, call.end]));
    this.times = Float64Array.from(times).sort();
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

  // Gives each call its `left` and `right` on the axis, and the scene its `first` and `last`.
  layOut(byTime) {
    this.byTime = byTime;
    for (const call of this.calls) {
      call.left = this.positionOf(call.start);
      call.right = this.positionOf(call.end);
    }
    this.first = this.positionOf(this.times[0] ?? 0);
    this.last = this.positionOf(this.times.at(-1) ?? 0);
  }

  // How many of the scene's times come before this one.
  stepOf(time) {
    let low = 0;
    for (let high = this.times.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (this.times[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  timeOfStep(step) {
    return this.times[clamp(Math.round(step), 0, this.times.length - 1)] ?? 0;
  }

  positionOf(time) {
    return this.byTime ? time : this.stepOf(time);
  }

  timeAt(position) {
    return this.byTime ? position : this.timeOfStep(position);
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
    (beforeFailure ? " The failure comes after it." : "");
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
