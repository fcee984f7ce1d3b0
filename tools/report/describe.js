// Words for a call and its messages, for the tip and for the panel under the diagram.
"use strict";

const MOST_MESSAGES_NAMED = 12;

const describeSize = ({ tag, bytes }) => `tag ${tag}${bytes < 0 ? "" : `, ${formatBytes(bytes)}`}`;
const describeSite = (site) => `${site.call} at ${withoutFolders(site.at)}`;

// A line is {text, other}, where `other` is the call at the message's other end, if that is drawn.
function describeMessage({ message, role }) {
  const { sender, receiver, from, to, sendSite, receiveSite } = message;
  const size = describeSize(message);
  if (role === "sent" || role === "completed the send") {
    const end = receiveSite ? `received by ${describeSite(receiveSite)}` : "never received";
    return { text: `${role} to rank ${receiver}, ${size}; ${end}`, other: to };
  }
  return { text: `${role} from rank ${sender}, ${size}; sent by ${describeSite(sendSite)}`,
           other: from };
}

function describeRace({ taken, rivals, rivalCount, beforeFailure }) {
  const send = ({ rank, call }) => `rank ${rank}${call ? ` (${withoutFolders(call.site.at)})` : ""}`;
  const more = rivalCount > rivals.length ? ` or ${rivalCount - rivals.length} more` : "";
  const other = rivals.length ? `could have matched ${rivals.map(send).join(", ")}${more}`
    : rivalCount === 0 ? "could have been cancelled first" : "could have gone another way";
  return { text: `Race: it ${taken ? `matched ${send(taken)}` : "matched nothing"}, and ${other}.` +
                 (beforeFailure ? " It is in the failure's causal past." : "") };
}

function describeEnd({ row, awaited }) {
  if (row.rank === facts.ending.rank) return { text: `Its last call: ${facts.ending.summary}.` };
  if (awaited) return { text: `In the deadlock, it waits for rank ${awaited.row.rank}.`, other: awaited };
  return { text: "This was the rank's last call." };
}

function describeCall(call) {
  const { site, messages } = call;
  const unnamed = messages.length - MOST_MESSAGES_NAMED;
  return [
    { text: `${site.call} on rank ${call.row.rank}${site.thread ? `, thread ${site.thread}` : ""}` },
    { text: `at ${withoutFolders(site.at)}${site.function && ` in ${site.function}`}, ` +
            `from ${formatTime(call.start, 1000)}, ` +
            (call.unfinished ? "never returned" : `for ${formatDuration(call.end - call.start)}`) },
    ...messages.slice(0, MOST_MESSAGES_NAMED).map(describeMessage),
    ...(unnamed > 0 ? [{ text: `and ${counted(unnamed, "more message")}` }] : []),
    ...call.races.slice(0, 3).map(describeRace),
    ...(call.endsBadly ? [describeEnd(call)] : []),
  ];
}
